import { readFileSync } from "node:fs";
import { type Endpoint, exchange, jsonOf } from "../../client/transport.js";
import { capabilityName } from "../../events/names.js";
import { CliError, unreachableExit, usageError } from "../io/errors.js";
import { printJson } from "../io/output.js";

interface Answer {
  ok?: boolean;
  output?: unknown;
  error?: { code?: string; message?: string };
}

/** The chassis gives a refusal no words. */
const refusals: Record<string, string> = {
  unauthorized: "the chassis does not know the token in TXCO_RUN_GRANT",
  denied: "the call was denied",
  held: "the call is held; try again once it is approved",
  no_capability: "no stack answers it; see: txco caps list",
  unavailable: "the chassis could not decide; try again shortly",
};

function endpoint(): Endpoint {
  const { TXCO_GRANT_SOCK, TXCO_URL, TXCO_CA_FILE } = process.env;
  if (TXCO_GRANT_SOCK) return { url: "http://localhost", socketPath: TXCO_GRANT_SOCK };
  if (!TXCO_URL) {
    const message = "there is no way to the chassis; start it with --grant, or set TXCO_URL";
    throw new CliError("unreachable", message, unreachableExit);
  }
  if (!/^https?:\/\//.test(TXCO_URL) || !URL.canParse(TXCO_URL)) {
    throw usageError("TXCO_URL must be like http://127.0.0.1:8081");
  }
  return { url: TXCO_URL, ca: TXCO_CA_FILE && readFileSync(TXCO_CA_FILE) };
}

/** Calls a capability with this process's run token. `whole` prints the answer, and not only its output. */
export async function callAndPrint(name: string, input: object, whole: boolean): Promise<void> {
  const misnamed = capabilityName.safeParse(name).error?.issues[0];
  if (misnamed !== undefined) throw usageError(`a capability's name ${misnamed.message}`);
  const token = process.env.TXCO_RUN_GRANT?.trim() ?? "";
  if (!/^[!-~]+$/.test(token)) {
    const message = "TXCO_RUN_GRANT holds no token; start this work with: txco run --allow SANDBOX";
    throw new CliError("no_run_grant", message, unreachableExit);
  }

  const request = { headers: { "txco-run-grant": token }, body: JSON.stringify({ input }) };
  const response = await exchange(endpoint(), `/v1/cap/${name}`, request);
  const answer = jsonOf<Answer | null>(response);
  if (answer?.ok === true) return printJson(whole ? answer : answer.output);
  const code = answer?.error?.code ?? "failed";
  const message = answer?.error?.message ?? refusals[code] ?? "the call failed";
  const rid = response.headers["txco-rid"];
  throw new CliError(code, `${name}: ${code}: ${message}${rid === undefined ? "" : ` (txco trace ${rid})`}`);
}
