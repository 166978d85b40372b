import { existsSync } from "node:fs";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { Masker } from "../../masking/index.js";
import { writeLauncherShim } from "../../system/launcher-shim.js";
import { WorkspaceError } from "./errors.js";
import { type ExecRequest, Execution, type Host } from "./execution.js";
import type { CommandResult } from "./process.js";

const commandsAtOnceMax = 256;

/** The local provider: the commands that are running on this node. */
export class Workspaces implements Host {
  readonly #folder: string;
  readonly #running = new Set<Promise<CommandResult>>();
  readonly #maskers = new Map<string, Masker>();
  #launcher: string | undefined;

  constructor(folder: string) {
    this.#folder = folder;
  }

  async exec(request: ExecRequest): Promise<CommandResult> {
    const { chassis, signal } = request.run;
    if (!chassis.settings.allowLocalWorkspace) {
      throw new WorkspaceError("disabled", "this node runs no commands; start it with --allow-local-workspace");
    }
    if (chassis.stopping.aborted || signal.aborted) {
      throw new WorkspaceError("unavailable", "the run or this node is stopping");
    }
    if (this.#running.size >= commandsAtOnceMax) {
      throw new WorkspaceError("unavailable", `this node is already running ${commandsAtOnceMax} commands; try again`);
    }
    const result = new Execution(request, this).carryOut();
    this.#running.add(result);
    return result.finally(() => this.#running.delete(result));
  }

  /** Call this before the values leave the node, so that the command that holds the token cannot print them first. */
  opened(tokenId: string | undefined, values: Iterable<SecretBytes>): void {
    const masker = tokenId === undefined ? undefined : this.#maskers.get(tokenId);
    if (masker !== undefined) for (const value of values) masker.add(value.reveal());
  }

  /** Shutdown kills the commands. This resolves once their exits are recorded. */
  async ended(): Promise<void> {
    await Promise.allSettled(this.#running);
  }

  launcher(): string {
    // An operator may clear out the workspaces while the node runs.
    if (this.#launcher === undefined || !existsSync(this.#launcher)) this.#launcher = writeLauncherShim(this.#folder);
    return this.#launcher;
  }

  watch(tokenId: string, masker: Masker): () => void {
    this.#maskers.set(tokenId, masker);
    return () => this.#maskers.delete(tokenId);
  }
}
