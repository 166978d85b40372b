import { credentialOf } from "../../events/fields.js";
import type { State } from "../../projections/state.js";
import { authorize, type Purpose } from "../authority.js";
import { type Context, type Decider, type Declined, recordOnce } from "../decision.js";

/**
 * What the writer makes of every command: it is decided only if its caller has the authority at that moment, and a
 * credential that falls short goes on the record. `system` is the state of `_system`, which holds admin credentials.
 */
export function underAuthority<Answer>(purpose: Purpose, decide: Decider<Answer>, system?: State): Decider<Answer> {
  return (state, context) => {
    const { actor, now } = context;
    const home = (actor.kind === "admin" && system) || state;
    const decision = authorize(home, actor, purpose, now) ?? decide(state, context);
    return decision.refusal === undefined ? decision : recordingCredential(decision, purpose, context);
  };
}

function recordingCredential(declined: Declined, purpose: Purpose, context: Context): Declined {
  const { code, ballot, cause = code === "not_owner" ? "other_stack" : undefined } = declined.refusal;
  const credential = credentialOf(context.actor);
  const recorded = declined.remember !== undefined || declined.repeats !== undefined;
  // An admin may act as any stack, so naming the wrong one is a slip and no trespass.
  const slip = context.actor.kind === "admin" && code !== "unauthorized";
  if (credential === undefined || cause === undefined || recorded || slip) return declined;

  const op = purpose.verb === "call" ? purpose.op : undefined;
  // A credential that is of no use here has one window for all that it tries.
  const tried = code === "unauthorized" ? undefined : op;
  const memo = {
    key: `${credential} ${cause} ${tried} ${ballot}`,
    type: "OpRefusalsRepeated" as const,
    data: { op: tried, reason: cause },
  };
  return recordOnce(
    declined,
    { type: "CredentialRefused", data: { credential, op, cause, approval: ballot } },
    memo,
    context,
  );
}
