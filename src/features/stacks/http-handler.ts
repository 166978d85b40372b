import type { Dispatcher } from "undici";
import * as z from "zod";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import { Masker } from "../../masking/index.js";
import type { Json, OpCall } from "../../rules/index.js";
import { type Egress, newDispatcher } from "../../runtime/egress.js";
import { asRefused, parseParams, withoutEngineKeys } from "../../runtime/op.js";
import type { OpHandler, RunContext } from "../../runtime/op-handler.js";
import { timeoutParam, withinTime } from "../../runtime/time-limit.js";
import { RuleSecrets, secretReferences } from "../secrets/rule-secrets.js";
import { HttpFailure, readAnswer, send } from "./http-exchange.js";

const timeoutMsDefault = 5000;
const originCharactersMax = 300;
const methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"] as const;

const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]{1,128}$/, { error: "must be a header's name, such as Authorization", abort: true })
  .refine((name) => !/^(host|connection|content-length|transfer-encoding|keep-alive|upgrade|expect)$/i.test(name), {
    error: "is a header that the connection sets",
  });

export const httpParams = z.strictObject({
  method: z.string().toUpperCase().pipe(z.enum(methods)).nullish(),
  timeout: timeoutParam,
  secrets: z.strictObject({ headers: secretReferences(headerName).optional() }).optional(),
});

/** `http://` and `https://`. */
export function httpHandler(egress: Egress): OpHandler {
  let limited: Promise<Dispatcher> | undefined;
  return async (run, call) => {
    const masker = new Masker();
    try {
      if (run.byOperator) limited ??= newDispatcher({ egress });
      return { value: await exchange(run, call, masker, run.byOperator ? await limited : undefined) };
    } catch (error) {
      const { code, message, details } = asFailure(error);
      const value = { error: { code: `txco_http_${code}`, message: masker.maskText(message), ...details } };
      return { value, failed: true };
    }
  };
}

function asFailure(error: unknown): HttpFailure {
  if (error instanceof HttpFailure) return error;
  const refused = asRefused(error);
  if (refused === undefined) throw error;
  if (refused.code === "not_found") return new HttpFailure("secret_not_found", refused.message);
  return new HttpFailure(refused.code === "invalid_arg" ? "invalid_arg" : "unavailable", refused.message);
}

async function exchange(
  run: RunContext,
  call: OpCall,
  masker: Masker,
  dispatcher: Dispatcher | undefined,
): Promise<Json> {
  const params = parseParams(httpParams, withoutEngineKeys(call.params));
  const url = addressOf(call.target);
  const method = params.method ?? "POST";
  const references = params.secrets?.headers ?? {};
  const use = { use: "header", target: url.origin, references, masker, check: checkHeader } as const;
  const headers = headersOf(await (await RuleSecrets.find(run, call, use)).take());
  const body = method === "GET" || method === "HEAD" ? undefined : JSON.stringify(call.input);

  const timeoutMs = params.timeout ?? timeoutMsDefault;
  const response = await withinTime(run.signal, timeoutMs, (signal) =>
    send({ url, method, headers, body, signal, dispatcher }),
  );
  return readAnswer(response, headers.size === 0 ? undefined : masker);
}

function addressOf(target: string): URL {
  const url = URL.parse(target);
  if (url === null || url.origin.length > originCharactersMax) {
    throw new Refused("invalid_arg", "EXEC is not a valid address, such as https://crm.example.com/lookup");
  }
  if (url.username !== "" || url.password !== "") {
    throw new Refused("invalid_arg", "an address must hold no password; use secrets.headers.Authorization");
  }
  return url;
}

function checkHeader(name: string, value: Buffer): void {
  // A receiver drops the spaces around a value, so those cannot be carried either.
  if (!/[^\t -~\x80-\xff]|^[ \t]|[ \t]$/.test(value.toString("latin1"))) return;
  const cause = "a line ending, a control character, or a space at either end";
  throw new Refused("invalid_arg", `the value for the header ${name} holds ${cause}; set the secret again without it`);
}

/** Headers go out as Latin-1, which carries each byte as it is. */
function headersOf(secrets: ReadonlyMap<string, SecretBytes>): Map<string, string> {
  return new Map([...secrets].map(([name, value]) => [name.toLowerCase(), value.reveal().toString("latin1")]));
}
