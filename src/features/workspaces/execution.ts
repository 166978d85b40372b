import { rm } from "node:fs/promises";
import { join } from "node:path";
import type { Logger } from "pino";
import { appending } from "../../commands/decision.js";
import type { EventData } from "../../events/index.js";
import { bridgePort } from "../../isolation/protocol.js";
import { Masker } from "../../masking/index.js";
import { withNetwork } from "../../proxy/client-variables.js";
import type { OpCall } from "../../rules/index.js";
import type { Requester } from "../../runtime/op.js";
import { type RunContext, ruleCaller } from "../../runtime/op-handler.js";
import { type Interruption, withinTime } from "../../runtime/time-limit.js";
import { checkVariable, findProgram, keepingPreload } from "../../system/exact-spawn.js";
import { newId } from "../../system/ids.js";
import { type PlacedFiles, placeFiles } from "../../system/placed-files.js";
import type { GrantUses } from "../grants/grant-uses.js";
import { revealed, secretsIn } from "../grants/released.js";
import { workspaceId } from "../grants/run-grant-view.js";
import { commandGateway } from "../network/command-gateway.js";
import type { Network } from "../network/network.js";
import { RuleSecrets } from "../secrets/rule-secrets.js";
import { asWorkspaceError, WorkspaceError } from "./errors.js";
import { type CommandFolders, prepareFolders } from "./folders.js";
import { type HandedOver, handOver } from "./hand-over.js";
import { CommandIsolation } from "./isolation.js";
import type { ExecParams } from "./params.js";
import { type Command, type CommandResult, runProcess } from "./process.js";

const timeoutMsDefault = 5 * 60_000;
const searchPath = "/usr/local/bin:/usr/bin:/bin";

export interface ExecRequest {
  readonly run: RunContext;
  readonly call: OpCall;
  readonly workspace: string;
  readonly params: ExecParams;
}

/** What the node lends to a command. */
export interface Host {
  /** Where the workspaces are. */
  readonly folder: string;
  readonly grantSocket: string | undefined;
  readonly uses: GrantUses;
  readonly network: Network;
  readonly log: Logger;
  /** Set if commands run isolated: what of the node they must not see. */
  readonly hidden: readonly string[] | undefined;
  /** The value for `TXCO_BIN`. */
  launcher(): string;
}

type Ending = Pick<EventData<"CommandExited">, "outcome" | "exit">;

/** One rule's command, from the checks that cost nothing to its recorded exit. */
export class Execution {
  readonly #request: ExecRequest;
  readonly #host: Host;
  readonly #requester: Requester;
  readonly #masker = new Masker();
  #isolation: CommandIsolation | undefined;

  constructor(request: ExecRequest, host: Host) {
    const { run, call } = request;
    this.#request = request;
    this.#host = host;
    this.#requester = { tenant: run.tenant, caller: ruleCaller(run, call) };
  }

  /** Every foreseen failure is a scrubbed WorkspaceError. */
  async carryOut(): Promise<CommandResult> {
    const { run, call, workspace, params } = this.#request;
    const { folder, hidden, log } = this.#host;
    const home = join(folder, workspaceId(run.tenant.name, call.runningStack, workspace));
    const folders = await prepareFolders(home, params.cwd ?? "");
    try {
      this.#isolation = hidden && new CommandIsolation(folders.home, hidden);
      return await this.#equipAndRun(this.#plainCommand(folders), folders);
    } catch (error) {
      const known = asWorkspaceError(error);
      throw known ? new WorkspaceError(known.code, this.#masker.maskText(known.message), known.approval) : error;
    } finally {
      this.#isolation?.close();
      await rm(folders.temp, { recursive: true, force: true }).catch(({ code }: NodeJS.ErrnoException) =>
        log.warn({ folder: folders.temp, code }, "a command's temporary folder was not removed"),
      );
    }
  }

  #plainCommand({ home, cwd, temp }: CommandFolders): Omit<Command, "exactEnv"> {
    const { command, args, stdin, env: given } = this.#request.params;
    const env = { PATH: searchPath, HOME: home, TMPDIR: this.#isolation ? "/tmp" : temp, ...given };
    const argv = args ?? ["/bin/sh", "-c", command ?? ""];
    // Looked up now, so that a mistyped program costs no charge and no release.
    const [program = ""] = argv;
    const found = this.#isolation?.view.findProgram(program, env.PATH, cwd) ?? findProgram(program, env.PATH, cwd);
    if (typeof found !== "string") throw new WorkspaceError("start_failed", found.message);
    const input = stdin ?? "";
    return { argv, env, cwd, stdin: typeof input === "string" ? input : JSON.stringify(input) };
  }

  async #equipAndRun(plain: Omit<Command, "exactEnv">, { home, cwd }: CommandFolders): Promise<CommandResult> {
    const { run, call, workspace, params } = this.#request;
    const masker = this.#masker;
    const references = params.secrets?.env ?? {};
    const use = { use: "env", target: workspace, references, masker, check: checkVariable } as const;
    const secrets = await RuleSecrets.find(run, call, use);
    const wanted = { stack: call.runningStack, workspace, sandboxes: params.sandbox ?? [] };
    const handed = params.grant
      ? await handOver(this.#host.uses, this.#requester, { ...wanted, grant: params.grant })
      : undefined;

    const exactEnv = new Map([...revealed(await secrets.take()), ...(handed ? this.#grantVariables(handed) : [])]);
    const isolation = this.#isolation;
    const reach = { tenant: run.tenant, masker, advertisedPort: isolation && bridgePort };
    const gateway = handed && (await commandGateway(this.#host.network, { ...handed, ...reach }));
    const unwatch =
      handed &&
      this.#host.uses.watchToken(handed.tokenId, (values) => {
        for (const value of values) masker.add(value.reveal());
      });
    let files: PlacedFiles | undefined;
    try {
      const bases = { dir: cwd, home, isMounted: isolation?.view.isMounted };
      files = placeFiles(new Map(handed && revealed([...handed.files, ...handed.dotenv])), bases);
      isolation?.provisions.write(files.inside);
      if (gateway !== undefined) isolation?.provisions.join(gateway);
      const env = withNetwork(plain.env, gateway?.variables);
      const given = keepingPreload(new Map([...exactEnv, ...files.variables]), env.NODE_OPTIONS);
      return await this.#runRecorded({ ...plain, env, exactEnv: given }, handed);
    } finally {
      files?.remove();
      unwatch?.();
      await gateway?.close();
    }
  }

  #grantVariables(handed: HandedOver): [string, Buffer][] {
    const { env, values, token, grant } = handed;
    const secret = revealed([...env, ["TXCO_RUN_GRANT", token]]);
    for (const value of [...secretsIn(handed), token]) this.#masker.add(value.reveal());
    const socket = this.#host.grantSocket;
    const plain = { TXCO_RUN: grant.run, TXCO_BIN: this.#host.launcher(), ...(socket && { TXCO_GRANT_SOCK: socket }) };
    this.#isolation?.provisions.share(plain.TXCO_BIN, ...(socket ? [socket] : []));
    return [
      ...values,
      ...secret,
      ...Object.entries(plain).map(([name, text]): [string, Buffer] => [name, Buffer.from(text)]),
    ];
  }

  async #runRecorded(command: Command, handed: HandedOver | undefined): Promise<CommandResult> {
    const { run, workspace, params } = this.#request;
    const { tenant, caller } = this.#requester;
    const holder = handed && { grant: handed.grant.id, principal: handed.grant.principal, run: handed.grant.run };
    const about = { command_id: newId("cmd"), workspace, ...holder };
    const isolation = this.#isolation;
    const how = { token_id: handed?.tokenId, isolated: isolation && (true as const) };
    const started = appending({ type: "CommandStarted", data: { ...about, ...how } });
    await tenant.ledger.submit(caller, started);

    const timeoutMs = params.timeout ?? timeoutMsDefault;
    const began = performance.now();
    let ending: Ending = { outcome: "start_failed" };
    try {
      return await withinTime(run.signal, timeoutMs, async (signal) => {
        const result = await runProcess(command, this.#masker, signal, isolation?.start.bind(isolation));
        ending = result ? { outcome: "exited", exit: result.exit } : { outcome: signal.reason };
        if (result === undefined) throw interrupted(signal.reason, timeoutMs);
        return result;
      });
    } finally {
      const data = { ...about, ...ending, duration_ms: Math.round(performance.now() - began) };
      // The command has had its effects, so the rule hears of them even if the store is down.
      await tenant.ledger
        .record(caller, { type: "CommandExited", data })
        .catch((error: unknown) =>
          this.#host.log.warn({ rid: run.rid, err: error }, "a command's exit was not recorded"),
        );
    }
  }
}

function interrupted(why: Interruption, timeoutMs: number): WorkspaceError {
  return why === "timeout"
    ? new WorkspaceError("timeout", `the command was killed after ${timeoutMs} ms; allow it longer WITH timeout`)
    : new WorkspaceError("unavailable", "the command was killed, because its run or this node is stopping");
}
