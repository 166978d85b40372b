import { once } from "node:events";
import { lstatSync } from "node:fs";
import { chmod, lstat, mkdir, rm, stat } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { dirname } from "node:path";

/** Below every system's own limit, past which Node would listen on a shortened path. */
const socketPathBytesMax = 100;
/** A longer TMPDIR leaves no room in a socket's path. */
const temporaryRootBytesMax = 70;

/** Where to make a temporary folder that is to hold a socket. */
export function socketRoot(): string {
  return Buffer.byteLength(tmpdir()) > temporaryRootBytesMax ? "/tmp" : tmpdir();
}

class SocketPathError extends Error {
  constructor(
    readonly code: "too_long" | "not_private" | "not_a_socket" | "in_use",
    message: string,
  ) {
    super(message);
  }
}

/** Makes `path` free to listen on, in a folder that only this user can enter. The caller listens, then sets 0600. */
export async function prepareSocketPath(path: string): Promise<void> {
  if (Buffer.byteLength(path) > socketPathBytesMax) {
    throw new SocketPathError(
      "too_long",
      `The socket path ${path} is over ${socketPathBytesMax} bytes. Use a shorter one.`,
    );
  }
  await makePrivate(dirname(path));
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (!existing) return;
  if (!existing.isSocket()) {
    throw new SocketPathError("not_a_socket", `${path} exists and is not a socket. Move it, or use another path.`);
  }
  if (await mayBeLive(path)) {
    throw new SocketPathError("in_use", `Another program is listening on ${path}. Stop it, or use another path.`);
  }
  await rm(path, { force: true });
}

async function makePrivate(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  // Whoever owns a symbolic link can point it elsewhere, so its owner counts too.
  const [link, target] = await Promise.all([lstat(folder), stat(folder)]);
  const user = process.getuid?.();
  const foreign = target.uid !== user || (link.uid !== user && link.uid !== 0);
  if (foreign || (target.mode & 0o022) !== 0) {
    const cause = foreign ? "Another user owns" : "Other users may write to";
    throw new SocketPathError("not_private", `${cause} ${folder}. Put the socket in a folder of its own.`);
  }
  await chmod(folder, 0o700);
}

/** Only a refused connection proves that nobody listens: a busy listener fails in other ways. */
async function mayBeLive(path: string): Promise<boolean> {
  const probe = connect({ path });
  try {
    await once(probe, "connect");
    return true;
  } catch (error) {
    return !["ECONNREFUSED", "ENOENT"].includes((error as NodeJS.ErrnoException).code ?? "");
  } finally {
    probe.destroy();
  }
}
