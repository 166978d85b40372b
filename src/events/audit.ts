import * as z from "zod";
import { count, event, instant } from "./fields.js";
import { idOf, personHandle, principalName, text } from "./names.js";

export const acceptedMessageCharsMax = 512;
const queryParamsMax = 16;
const queryParam = z.strictObject({ name: z.string().max(32), value: z.string().max(1024) });

export const acceptanceReason = text(256);

export const auditEvents = {
  AuditQueried: event("An audit question was answered from the events up to the position `head`.", {
    question: z.string().max(32),
    params: z.array(queryParam).max(queryParamsMax),
    head: count,
  }),
  FindingAccepted: event(
    "Someone looked at a finding. It is listed apart, and still listed, up to and including `until`.",
    {
      finding: idOf("fnd"),
      kind: z.string().max(32),
      principal: principalName.optional(),
      person: personHandle.optional(),
      /** The finding as it read then. */
      message: z.string().max(acceptedMessageCharsMax),
      reason: acceptanceReason,
      until: instant,
    },
  ),
};
