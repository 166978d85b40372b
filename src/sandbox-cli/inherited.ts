import { exactText } from "./exact-text.js";

const { readFileSync } = process.getBuiltinModule("node:fs");

/** Empty where there is no /proc, or once the process has gone. */
export function readProc(pid: number | string, name: string): Buffer {
  try {
    return readFileSync(`/proc/${pid}/${name}`);
  } catch {
    return Buffer.alloc(0);
  }
}

/** The strings of a list that ends each with a NUL, with one character for each byte. */
function split(list: Buffer): string[] {
  return list.toString("latin1").split("\0").slice(0, -1);
}

function decode(bytes: string): string {
  return exactText(Buffer.from(bytes, "latin1"));
}

export function argumentsIn(list: Buffer): string[] {
  return split(list).map(decode);
}

export function variablesIn(list: Buffer, wanted = (_name: string): boolean => true): [name: string, value: string][] {
  return split(list).flatMap((entry): [string, string][] => {
    const name = entry.slice(0, Math.max(entry.indexOf("="), 0));
    return name !== "" && wanted(name) ? [[decode(name), decode(entry.slice(name.length + 1))]] : [];
  });
}

/** The signals in a mask such as `SigIgn` of /proc/PID/status, but for the real-time ones. */
export function signalsInMask(hex: string): number[] {
  const mask = Number.parseInt(hex.slice(-8), 16);
  return Array.from({ length: 31 }, (_, bit) => bit + 1).filter((signal) => mask & (1 << (signal - 1)));
}
