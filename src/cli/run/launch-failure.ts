import type { ApiError } from "../../client/transport.js";
import { commandLine, type Place } from "../io/command-line.js";
import { CliError, refusedExit, unreachableExit } from "../io/errors.js";
import type { Session } from "../session.js";

const explainWaitMsMax = 5000;

type Caller = Pick<Session, "client" | "credential"> & Place;

/** Before the program starts, the exit codes are the launcher's. */
export async function launchFailure(caller: Caller, { code, message, status, rid }: ApiError): Promise<CliError> {
  if (status === 0 || status === 429 || status >= 500) return new CliError(code, message, unreachableExit);
  if (status === 400) return new CliError(code, message, 2);
  if (status === 422) return new CliError(code, message, 65);
  if (rid === undefined || /unauthorized|no_tenant/.test(code)) return new CliError(code, message, refusedExit);

  const explain = commandLine(caller, ["audit", "explain", rid]);
  const signedIn = caller.credential.secrets().some((token) => /^txco_(person|workload)_/.test(token));
  if (code !== "refused") {
    const explained = signedIn || !code.includes("forbidden");
    return new CliError(code, explained ? `${message}. See why with: ${explain}` : message, refusedExit);
  }
  const why = signedIn ? await ownReason(caller, rid) : undefined;
  return new CliError(code, `sandbox ${message}. ${why ? `${why} See more` : "See why"} with: ${explain}`, refusedExit);
}

/** An opening gives no reason, since work makes them too. A job has ended by the time that anyone could ask for it. */
async function ownReason({ client }: Caller, rid: string): Promise<string | undefined> {
  const signal = AbortSignal.timeout(explainWaitMsMax);
  const [decision] = (await client.call("audit/explain", { rid }, { signal }).catch(() => undefined))?.items ?? [];
  return (
    decision && [decision.summary, ...decision.fixes.slice(0, 1).map(({ text }) => text.replace(/:$/, "."))].join(" ")
  );
}
