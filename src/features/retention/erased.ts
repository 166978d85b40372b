import { reply } from "../../commands/decision.js";
import type { SealedRef } from "../../events/fields.js";
import { type Erasure, erasureOf } from "../../projections/retention.js";
import type { Tenant } from "../../runtime/tenant.js";

/**
 * For a value that could not be read: its erasure, or undefined if it was lost. Another node may have erased it only a
 * moment ago, so "lost" is never answered from a stale state.
 */
export async function erasureOfMissing({ ledger }: Tenant, value: SealedRef): Promise<Erasure | undefined> {
  return erasureOf(ledger.state, value) ?? ledger.submit(ledger.ownCaller(), (state) => reply(erasureOf(state, value)));
}

/** Carries out what an op has just ordered, and answers its warnings. */
export async function eraseNow({ values }: Tenant): Promise<string[]> {
  return (await values.tryErasing())
    ? []
    : ["nothing shows the email and name any more, but the store has yet to erase them; the chassis keeps trying"];
}
