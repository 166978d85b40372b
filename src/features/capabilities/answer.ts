import { type Called, fallbackCapabilityStack } from "../../commands/grants/capability-call.js";
import type { Denied } from "../../commands/grants/grant-use.js";
import type { Presentation } from "../../events/grants/requests.js";
import { appStack } from "../../events/names.js";
import { isObject, type Json, type JsonObject, readPath } from "../../rules/index.js";
import type { Requester } from "../../runtime/op.js";
import type { GrantUses } from "../grants/grant-uses.js";
import type { RunEnd, StackRuns } from "../stacks/stack-runs.js";

const capabilityTimeoutMsDefault = 60_000;

export type CapabilityAnswer =
  | { readonly ok: true; readonly output: Json }
  | {
      readonly ok: false;
      readonly error: { readonly code: string; readonly message: string; readonly status: number };
    };

export interface Answered {
  readonly status: "called";
  readonly answer: CapabilityAnswer;
}

export interface CallNeeds {
  readonly uses: GrantUses;
  readonly runs: StackRuns;
}

/** Decides and charges one call, then runs the stack that answers it. A node with no room charges nothing. */
export function answerCall(
  { uses, runs }: CallNeeds,
  requester: Requester,
  presentation: Presentation,
  name: string,
  input: JsonObject,
  reason?: string,
): Promise<Answered | Denied> {
  return runs.admitted(requester.tenant, presentation.grant, async () => {
    const called = await uses.call(requester, presentation, name, input, reason);
    if (called.status === "denied") return called;
    const { catalogue } = called;
    const declared = catalogue.capabilities.get(name);
    const end = await runs.run(requester, {
      catalogue,
      src: "cap",
      stack: declared?.stack ?? fallbackCapabilityStack,
      scope: declared?.entry,
      envelope: { _txc: { src: "cap", rid: requester.caller.rid, cap: factsOf(called, name, input) } },
      timeoutMs: declared?.timeoutMs ?? capabilityTimeoutMsDefault,
    });
    return { status: "called", answer: answerOf(end, name) };
  });
}

/** What the rules see as `@cap`. */
function factsOf({ grant }: Called, name: string, input: JsonObject): JsonObject {
  const { id, principal, run, generation, workspace } = grant;
  return {
    name,
    input,
    run,
    generation,
    grant: id,
    principal: { id: principal, kind: principal.slice(0, principal.indexOf(":")) },
    stack: appStack(grant.stack),
    ...(workspace !== undefined && { workspace }),
  };
}

function failure(status: number, code: string, message: string): CapabilityAnswer {
  return { ok: false, error: { code, message, status } };
}

function textOr(value: Json | undefined, fallback: string): string {
  return typeof value === "string" && value !== "" ? value : fallback;
}

function answerOf(end: RunEnd, name: string): CapabilityAnswer {
  if (end.outcome === "timeout") return failure(504, "timeout", `${name} did not answer in time`);
  // Why is for the stack's author, who has the trace, and not for the work that called.
  if (end.outcome !== "done") return failure(503, "unavailable", `the stack that answers ${name} did not finish`);

  // A rule that copies an error which is not there writes null.
  const error = readPath(end.envelope, ["_cap", "error"]) ?? "";
  if (error !== "" && error !== false) {
    const { code, message } = isObject(error) ? error : { code: undefined, message: error };
    return failure(422, textOr(code, "failed"), textOr(message, `${name} failed`));
  }
  const output = readPath(end.envelope, ["_cap", "output"]);
  return output === undefined ? failure(404, "no_capability", `no rule answered ${name}`) : { ok: true, output };
}
