import { closeSync, existsSync, readlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { createInMemory, memoryPrefix } from "../sandbox-cli/memory.js";

/** Isolated work has a /proc of its own. It finds a copy of each memory file under this, where nobody else does. */
export const isolatedCopies = "/run/txco/files";

/** A file that cannot be given to the work. The message never holds its content. */
export class FileError extends Error {
  readonly code = "cannot_create";
  readonly exitCode = 73;
}

/** A file with no name, which the system frees once this process has closed it or died, however it dies. */
export interface MemoryFile {
  /** Where this user's other processes open it. */
  readonly path: string;
  close(): void;
}

export function memoryFile(bytes: Buffer): MemoryFile {
  let opened: number | undefined;
  try {
    const pid = readlinkSync("/proc/self");
    const { path, descriptor } = createInMemory();
    opened = descriptor;
    unlinkSync(path);
    writeFileSync(descriptor, bytes);
    // Nobody types the way through `task`, so it tells our links from ones such as /proc/1/fd/1.
    return { path: `/proc/${pid}/task/${pid}/fd/${descriptor}`, close: () => closeSync(descriptor) };
  } catch (error) {
    if (opened !== undefined) closeSync(opened);
    const { code } = error as NodeJS.ErrnoException;
    throw new FileError(
      `a sandbox's file cannot be kept in memory (${code}). That needs Linux's /proc, and room in /dev/shm.`,
    );
  }
}

/** What has become of the memory file that a link leads to. Undefined if it leads to no such path. */
export function memoryFileAt(target: string): { readonly pid: string; readonly held: boolean } | undefined {
  const path = target.startsWith(isolatedCopies) ? target.slice(isolatedCopies.length) : target;
  const pid = /^\/proc\/(\d+)\/task\/\1\/fd\/\d+$/.exec(path)?.[1];
  if (pid === undefined) return undefined;
  try {
    // Another process may have the pid by now.
    return { pid, held: readlinkSync(path).startsWith(memoryPrefix) };
  } catch {
    return { pid, held: path !== target && existsSync(target) };
  }
}
