/** A tmpfs on every Linux, so what is written there reaches no disk but swap. */
export const memoryPrefix = "/dev/shm/txco-file-";

/** Makes an empty file in memory that only this user can open. Remove its name before writing to it. */
export function createInMemory(): { path: string; descriptor: number } {
  const path = memoryPrefix + process.getBuiltinModule("node:crypto").randomUUID();
  const { fchmodSync, openSync } = process.getBuiltinModule("node:fs");
  const descriptor = openSync(path, "wx", 0o600);
  // The umask may have taken away the owner's own rights.
  fchmodSync(descriptor, 0o600);
  return { path, descriptor };
}
