import * as z from "zod";
import { isReviewer } from "../../commands/identity/identities.js";
import { count } from "../../events/fields.js";
import { idOf } from "../../events/names.js";
import { defineOp, reviewers, signedIn } from "../../runtime/op.js";
import type { Remembered } from "../../runtime/unrecorded-refusals.js";
import { indexedArchive } from "../explain/archive.js";
import { type Archive, explain, explainOwnRefusals, type Target } from "../explain/explain.js";
import { type Explained, explained } from "../explain/shapes.js";
import { explainUnrecorded } from "../explain/sign-in.js";
import type { AuditNeeds } from "./needs.js";
import { recordQuery } from "./record-query.js";

function explainAny(
  archive: Archive,
  target: Target,
  remembered: Remembered | undefined,
): Promise<Explained> | Explained {
  if (remembered === undefined || !("rid" in target)) return explain(archive, target);
  return typeof remembered === "string"
    ? explain(archive, { rid: remembered })
    : explainUnrecorded(target.rid, remembered);
}

export const explainOps = {
  "audit/explain": defineOp({
    summary:
      "Say why each decision of a request, the one at a position, or an approval, went as it did, and how to fix a refusal.",
    callers: [...reviewers, ...signedIn],
    params: z
      .strictObject({ rid: idOf("rid"), position: count, approval: idOf("apr") })
      .partial()
      .refine((target) => Object.keys(target).length === 1, { error: "give one of rid and position, or an approval" }),
    result: explained,
    async run(target, context, { audit, unrecorded }: AuditNeeds) {
      const { ledger } = context.tenant;
      await ledger.sync();
      const archive = indexedArchive(audit, ledger);
      const { actor } = context.caller;
      const reviews = isReviewer(ledger.state, actor);
      const answer = await (reviews
        ? explainAny(archive, target as Target, unrecorded.find(context.tenant, target.rid ?? ""))
        : explainOwnRefusals(archive, target as Target, actor));
      await recordQuery(context, "explain", target, archive.size - 1);
      return answer;
    },
  }),
};
