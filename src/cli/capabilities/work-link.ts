import { readFileSync } from "node:fs";
import { type Endpoint, exchange, isPassing, jsonOf } from "../../client/transport.js";
import { capabilityName } from "../../events/names.js";
import type { Access } from "../../features/capabilities/access-route.js";
import { approvalWaitPath, grantEndedNote, type Polling } from "../../sandbox-cli/waiting.js";
import { pollSignal } from "../approvals/requester.js";
import { requireChassisUrl } from "../credentials/chassis-url.js";
import { CliError, refusedExit, unreachableExit, usageError } from "../io/errors.js";

/** The chassis gives a refusal no words. */
const refusals: Record<string, string> = {
  unauthorized: "the chassis does not know the token in TXCO_RUN_GRANT",
  denied: "the call was denied",
  held: "a rule holds the call; try again later",
  no_capability: "no stack answers it; see: txco caps list",
  unavailable: "the chassis could not decide; try again shortly",
};

interface FailedAnswer {
  readonly status?: number;
  readonly approval?: string | undefined;
}

/** The chassis, or the stack that answers a capability, said no. */
export class CallFailed extends CliError {
  readonly rid: string | undefined;
  /** The chassis was away or busy, and decided nothing. */
  readonly passing: boolean;

  constructor(what: string, code: string, message: string, rid: string | undefined, answer: FailedAnswer = {}) {
    super(code, `${what}: ${code}: ${message}${rid === undefined ? "" : ` (txco trace ${rid})`}`, 1, answer.approval);
    const { status = 0 } = answer;
    this.rid = rid;
    this.passing = status === 429 || status >= 500;
  }
}

function findEndpoint(): Endpoint {
  const { TXCO_GRANT_SOCK, TXCO_URL, TXCO_CA_FILE } = process.env;
  if (TXCO_GRANT_SOCK) return { url: "http://localhost", socketPath: TXCO_GRANT_SOCK };
  if (!TXCO_URL) {
    const message = "there is no way to the chassis; start it with --grant, or set TXCO_URL";
    throw new CliError("unreachable", message, unreachableExit);
  }
  requireChassisUrl(TXCO_URL);
  return { url: TXCO_URL, ca: TXCO_CA_FILE && readFileSync(TXCO_CA_FILE) };
}

export function checkCapabilityName(name: string): void {
  const misnamed = capabilityName.safeParse(name).error?.issues[0];
  if (misnamed !== undefined) throw usageError(`a capability's name ${misnamed.message}`);
}

/** How work asks the chassis: with the run token, and the way there, that its variables hold. */
export class WorkLink {
  readonly token = process.env.TXCO_RUN_GRANT?.trim() ?? "";
  readonly endpoint: Endpoint;

  constructor() {
    if (!/^[!-~]+$/.test(this.token)) {
      const message = "TXCO_RUN_GRANT holds no token; start this work with: txco run --allow SANDBOX";
      throw new CliError("no_run_grant", message, unreachableExit);
    }
    this.endpoint = findEndpoint();
  }

  async access(signal?: AbortSignal): Promise<Access> {
    return (await this.#post<{ access: Access }>("the run grant", "/v1/access", {}, signal)).access;
  }

  async call(
    name: string,
    input: object,
    reason?: string,
    signal?: AbortSignal,
  ): Promise<{ ok: true; output: unknown }> {
    checkCapabilityName(name);
    return this.#post(name, `/v1/cap/${name}`, { input, reason }, signal);
  }

  /** How to wait for an approval that holds back this work. */
  polling(cancelled?: AbortSignal): Polling {
    return {
      isPassing: (error) => !cancelled?.aborted && (error instanceof CallFailed ? error.passing : isPassing(error)),
      poll: (id, timeout) =>
        this.#post<{ state: string }>(id, approvalWaitPath, { id, timeout }, pollSignal(timeout, cancelled)).then(
          ({ state }) => state,
          (error: CliError) =>
            Promise.reject(
              error.code === "refused" ? new CliError(error.code, grantEndedNote(id), refusedExit) : error,
            ),
        ),
    };
  }

  async #post<Success>(what: string, path: string, body: object, signal?: AbortSignal): Promise<Success> {
    const request = { headers: { "txco-run-grant": this.token }, body: JSON.stringify(body), signal };
    const response = await exchange(this.endpoint, path, request);
    const answer = jsonOf<
      (Success & { ok?: boolean; error?: Partial<Record<"code" | "message" | "approval", string>> }) | null
    >(response);
    if (answer?.ok === true) return answer;
    const code = answer?.error?.code ?? "failed";
    const message = answer?.error?.message ?? refusals[code] ?? "the call failed";
    const { status, headers } = response;
    throw new CallFailed(what, code, message, headers["txco-rid"], { status, approval: answer?.error?.approval });
  }
}
