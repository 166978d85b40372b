import { reply } from "../../commands/decision.js";
import { expiryIsDue, sweepExpiries } from "../../commands/grants/expiry.js";
import type { OpContext } from "../../runtime/op.js";
import type { JobAnswer, JobName, JobParams } from "../jobs.js";
import { type QueryParams, recordQuery } from "./record-query.js";
import { auditOf } from "./service.js";

/** Answers at the store's head. With `recorded`, it does so only once the question is on the record. */
export async function answer<Name extends JobName>(
  context: OpContext,
  question: Name,
  params: JobParams<Name>,
  recorded?: QueryParams,
): Promise<JobAnswer<Name>> {
  const { chassis } = context;
  const { ledger } = context.tenant;
  const now = chassis.clock();
  // An answer that treats a grant as expired must record that first.
  do await ledger.submit(ledger.ownCaller(), sweepExpiries);
  while (expiryIsDue(ledger.state, now));
  const head = ledger.size - 1;
  const result = await auditOf(chassis).ask(ledger, question, params, now);
  // Either way, the caller's credential is checked again.
  await (recorded ? recordQuery(context, question, recorded, head) : context.submit(() => reply(undefined)));
  return result;
}
