import { appending } from "../../commands/decision.js";
import type { OpContext } from "../../runtime/op.js";

export type QueryParams = Readonly<Record<string, string | number | boolean | undefined>>;

/**
 * Records a question, and must resolve before its answer is sent. Call it only once the params are known to name
 * things in the ledger: a leaked value that was pasted in place of a name must not be kept for ever.
 */
export function recordQuery(
  context: OpContext,
  question: string,
  given: QueryParams = {},
  head: number = context.tenant.ledger.size - 1,
): Promise<void> {
  const params = Object.entries(given).flatMap(([name, value]) =>
    value === undefined ? [] : [{ name, value: String(value) }],
  );
  return context.submit(appending({ type: "AuditQueried", data: { question, params, head } }));
}
