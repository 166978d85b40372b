import { type ChildProcess, spawn } from "node:child_process";

/**
 * SIGKILL cannot be forwarded. This shell's input ends when this process does, and it then kills `target`: a process,
 * or if negative a group. Kill the shell once the target has ended.
 */
export function killIfOrphaned(target: number): ChildProcess {
  const command = `read -r line; kill -s KILL -- ${target}`;
  const guard = spawn("/bin/sh", ["-c", command], { env: {}, stdio: ["pipe", "ignore", "ignore"], detached: true });
  return guard.on("error", (error) => console.error(`txco: ${error.message}`));
}
