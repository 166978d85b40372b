import { isUtf8Text } from "../../sandbox-cli/exact-text.js";
import { argumentsIn, readProc, signalsInMask, variablesIn } from "../../sandbox-cli/inherited.js";
import { shellResets } from "../../sandbox-cli/shell.js";

/** Reads a note that bin/txco left, and keeps it from whatever this process starts. */
function take(name: string): string | undefined {
  const value = process.env[name];
  delete process.env[name];
  return value;
}

const lostVariables = take("TXCO__LOST");
const openDescriptors = take("TXCO__DESCRIPTORS")?.match(/\d+/g) ?? [];

/** What the caller set up for this process, and the shell or Node then changed. Only Linux tells all of it. */
export const caller = {
  ignoredSignals: signalsInMask(take("TXCO__IGNORED") ?? ""),
  /** The soft limit on open files, if Node has raised it. */
  openFilesMax: take("TXCO__FILES_MAX"),
  /** Those above stderr. If one is a channel from another Node, this one has taken it over, and cannot say which. */
  descriptors: process.channel ? [] : openDescriptors.map(Number).filter((descriptor) => descriptor > 2),

  /** As exact text. */
  variables(): Record<string, string> {
    const reset = lostVariables === undefined ? [] : shellResets;
    const kept = Object.entries(process.env).flatMap(([name, value]) =>
      value === undefined || reset.includes(name) ? [] : [[name, value]],
    );
    const notUtf8 = variablesIn(readProc("self", "environ")).filter((variable) => !variable.every(isUtf8Text));
    return Object.fromEntries([...kept, ...notUtf8, ...variablesIn(Buffer.from(lostVariables ?? "", "base64"))]);
  },

  /** As exact text. Node puts U+FFFD in place of what is not UTF-8. */
  lastArguments(count: number): string[] {
    const decoded = process.argv.slice(-count);
    const exact = decoded.some((text) => text.includes("\ufffd")) ? argumentsIn(readProc("self", "cmdline")) : [];
    return exact.length > count ? exact.slice(-count) : decoded;
  },
};
