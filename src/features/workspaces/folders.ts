import { mkdir, mkdtemp, realpath, stat } from "node:fs/promises";
import { tmpdir } from "node:os";
import { isAbsolute, join, resolve } from "node:path";
import { WorkspaceError } from "./errors.js";

export interface CommandFolders {
  /** The workspace, which lasts from one command to the next. */
  readonly home: string;
  readonly cwd: string;
  /** This command's alone. The caller removes it. */
  readonly temp: string;
}

export async function prepareFolders(workspace: string, cwd: string): Promise<CommandFolders> {
  try {
    await mkdir(workspace, { recursive: true, mode: 0o700 });
    const home = await realpath(workspace);
    return { home, cwd: await confine(home, cwd), temp: await mkdtemp(join(tmpdir(), "txco-exec-")) };
  } catch (error) {
    if (error instanceof WorkspaceError) throw error;
    throw new WorkspaceError("start_failed", `the workspace cannot be prepared: ${(error as Error).message}`);
  }
}

async function confine(home: string, cwd: string): Promise<string> {
  const inside = (path: string): boolean => `${path}/`.startsWith(`${home}/`);
  const outside = new WorkspaceError("bad_request", "cwd: must be a relative path that stays inside the workspace");
  // The path as written is checked first, so that no answer says what exists elsewhere.
  if (isAbsolute(cwd) || !inside(resolve(home, cwd))) throw outside;
  const real = await realpath(resolve(home, cwd)).catch(() => undefined);
  if (real !== undefined && !inside(real)) throw outside;
  if (real !== undefined && (await stat(real)).isDirectory()) return real;
  throw new WorkspaceError("bad_request", "cwd: is not a folder in the workspace; make it with an earlier command");
}
