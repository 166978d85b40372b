import { reply } from "../../commands/decision.js";
import { expiriesDue, sweepExpiries } from "../../commands/grants/expiry.js";
import type { OpContext } from "../../runtime/op.js";
import type { JobAnswer, JobName, JobParams } from "../jobs.js";
import type { AuditNeeds } from "./needs.js";
import { type QueryParams, recordQuery } from "./record-query.js";

/** Answers at the store's head. With `recorded`, it does so only once the question is on the record. */
export async function answer<Name extends JobName>(
  { audit }: AuditNeeds,
  context: OpContext,
  question: Name,
  params: JobParams<Name>,
  recorded?: QueryParams,
): Promise<JobAnswer<Name>> {
  const { ledger, clock } = context.tenant;
  const now = clock();
  // An answer that treats a grant as expired must record that first.
  do await ledger.submit(ledger.ownCaller(), sweepExpiries);
  while (expiriesDue(ledger.state, now, 1) > 0);
  const head = ledger.size - 1;
  const result = await audit.ask(ledger, question, params, now);
  // Either way, the caller's credential is checked again.
  await (recorded ? recordQuery(context, question, recorded, head) : context.submit(() => reply(undefined)));
  return result;
}

/** The params with the person's handle in place of what was given, so that no email goes any further. */
export async function byHandle<Params extends { readonly person?: string | undefined }>(
  { people }: AuditNeeds,
  context: OpContext,
  params: Params,
): Promise<Params> {
  return params.person === undefined ? params : { ...params, person: await people.handleOf(context, params.person) };
}
