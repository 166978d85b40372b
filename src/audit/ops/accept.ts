import * as z from "zod";
import { accept, isoTime } from "../../commands/decision.js";
import { acceptanceReason, acceptedMessageCharsMax } from "../../events/audit.js";
import type { NewEvent } from "../../events/index.js";
import { holdsEmail, idOf } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { defineOp, tenantAdmins } from "../../runtime/op.js";
import { dayMs, parseDuration, parseTime } from "../../system/time.js";
import { findingKind, findingsAnswer } from "../answers.js";
import { answer, byHandle } from "./answer.js";
import type { AuditNeeds } from "./needs.js";
import { person, principal, unusedDays } from "./params.js";

/** So that they fit one commit. */
const findingsAtOnceMax = 250;
const acceptedDaysMax = 366;

function lastMoment(until: string, now: number): number {
  const duration = parseDuration(until.trim());
  const time = duration === undefined ? parseTime(until, "end", now) : now + duration;
  if (time === undefined) {
    throw new Refused(
      "invalid_arg",
      "until: must be a date such as 2027-03-31, a time with its zone, or a length such as 90d",
    );
  }
  if (time >= now && time < now + (acceptedDaysMax + 1) * dayMs) return time;
  throw new Refused("invalid_arg", `until: must be within the next ${acceptedDaysMax} days; it is now ${isoTime(now)}`);
}

export const acceptOps = {
  "audit/accept": defineOp({
    summary: "Record that the present findings which fit were looked at. They are listed apart until a time.",
    // An auditor only reads. What a review shows is answered for by those who could put it right.
    callers: tenantAdmins,
    params: z.strictObject({
      kind: findingKind,
      ids: z.array(idOf("fnd")).max(findingsAtOnceMax).default([]),
      principal,
      person,
      name: z.string().max(519).optional().describe("The secret or capability"),
      unused_days: unusedDays,
      reason: acceptanceReason
        .refine((text) => text.trim() !== "", { error: "must say why" })
        .refine((text) => !holdsEmail(text), { error: "is kept for good, so it must hold no email; use a handle" }),
      until: z
        .string()
        .max(64)
        .describe("A date, which is included, an RFC 3339 time, a length such as 90d, or now to withdraw"),
    }),
    result: findingsAnswer.pick({ count: true, items: true }).extend({ until: z.string() }),
    async run(given, context, needs: AuditNeeds) {
      const { kind, ids, unused_days, reason, ...params } = await byHandle(needs, context, given);
      const until = isoTime(lastMoment(params.until, context.tenant.clock()));
      const present = await answer(needs, context, "findings", { kind, unused_days });
      const items = [
        ...present.items,
        ...present.accepted.map(({ acceptance: _earlier, ...finding }) => finding),
      ].filter(
        (finding) =>
          (ids.length === 0 || ids.includes(finding.id)) &&
          (["principal", "person", "name"] as const).every(
            (field) => (params[field] ?? finding[field]) === finding[field],
          ),
      );
      const missing = ids.find((id) => !items.some((finding) => finding.id === id));
      if (missing !== undefined || items.length === 0) {
        throw new Refused(
          "not_found",
          `no present ${kind} finding ${missing ? `is ${missing}` : "fits"}; see: txco audit findings --kind ${kind}`,
        );
      }
      if (items.length > findingsAtOnceMax) {
        throw new Refused(
          "too_many",
          `${items.length} findings fit, and at most ${findingsAtOnceMax} are accepted at once; name ids, a principal, a person or a name`,
        );
      }
      const events = items.map(
        ({ id: finding, principal, person, message }): NewEvent => ({
          type: "FindingAccepted",
          data: {
            finding,
            kind,
            principal,
            person,
            message: message.slice(0, acceptedMessageCharsMax),
            reason,
            until,
          },
        }),
      );
      return context.submit(() => accept(events, () => ({ count: items.length, items, until })));
    },
  }),
};
