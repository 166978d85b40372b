import { existsSync } from "node:fs";
import { fairSlots } from "../../runtime/fair-slots.js";
import { writeLauncherShim } from "../../system/launcher-shim.js";
import { WorkspaceError } from "./errors.js";
import { type ExecRequest, Execution, type Host } from "./execution.js";
import { checkIsolation } from "./isolation.js";
import type { CommandResult } from "./process.js";

const commandsAtOnceMax = 256;
const spareCommandsMax = 64;
const operatorRunsNoCommand =
  "this run has been through a stack that an operator applied, so its commands run only isolated; " +
  "start the node with --allow-isolated-workspace, or have an admin review and apply it (txco stack list shows which)";

/** The local provider: the commands that are running on this node. */
export class Workspaces {
  readonly #allowed: boolean;
  readonly #host: Host;
  readonly #running = new Set<Promise<CommandResult>>();
  readonly #slots = fairSlots(commandsAtOnceMax, spareCommandsMax);
  #launcher: string | undefined;

  constructor(allowed: boolean, host: Omit<Host, "launcher">) {
    this.#allowed = allowed;
    this.#host = { ...host, launcher: () => this.#currentLauncher() };
  }

  /** Throws if commands are to be isolated, and cannot be. */
  async check(): Promise<void> {
    if (this.#host.hidden !== undefined) await checkIsolation(this.#host.hidden);
  }

  async exec(request: ExecRequest): Promise<CommandResult> {
    if (request.run.byOperator && this.#host.hidden === undefined)
      throw new WorkspaceError("disabled", operatorRunsNoCommand);
    if (!this.#allowed) {
      throw new WorkspaceError(
        "disabled",
        "this node runs no commands; start it with --allow-isolated-workspace or --allow-local-workspace",
      );
    }
    if (request.run.signal.aborted) throw new WorkspaceError("unavailable", "the run or this node is stopping");
    const leave = this.#slots.enter(request.run.tenant.name);
    if (leave === undefined) {
      throw new WorkspaceError("unavailable", `this node is already running ${commandsAtOnceMax} commands; try again`);
    }
    const result = new Execution(request, this.#host).carryOut().finally(leave);
    this.#running.add(result);
    return result.finally(() => this.#running.delete(result));
  }

  /** Shutdown kills the commands. This resolves once their exits are recorded. */
  async ended(): Promise<void> {
    await Promise.allSettled(this.#running);
  }

  #currentLauncher(): string {
    // An operator may clear out the workspaces while the node runs.
    if (this.#launcher === undefined || !existsSync(this.#launcher))
      this.#launcher = writeLauncherShim(this.#host.folder);
    return this.#launcher;
  }
}
