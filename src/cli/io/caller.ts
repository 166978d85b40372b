import { signalsInMask } from "../../sandbox-cli/inherited.js";

/** Reads a note that bin/txco left, and keeps it from whatever this process starts. */
function take(name: string): string | undefined {
  const value = process.env[name];
  delete process.env[name];
  return value;
}

/** What the caller set up for this process, and the shell or Node then changed. Only Linux tells all of it. */
export const caller = {
  ignoredSignals: signalsInMask(take("TXCO__IGNORED") ?? ""),
};
