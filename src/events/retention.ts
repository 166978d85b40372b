import * as z from "zod";
import { event, instant, ordinal } from "./fields.js";
import { erasuresPerEventMax } from "./ledger.js";
import { idOf, personHandle, principalName } from "./names.js";

/** The kinds of sealed value that `TENANT.yaml` can give a retention. */
export const retainedKind = z.enum(["messages", "notebooks", "evidence"]);
export type RetainedKind = z.infer<typeof retainedKind>;

const personalValues = z.array(idOf("sld")).max(8);

export const retentionEvents = {
  SealedValuesExpired: event(
    "These sealed values are older than their `retention`, in seconds. They are read no more, and are to be erased.",
    {
      kind: retainedKind,
      retention: ordinal,
      /** Oldest first. A value's age counts from `since`. */
      values: z.array(z.strictObject({ id: idOf("sld"), since: instant })).max(erasuresPerEventMax),
    },
  ),
  PersonErased: event("The person's email, name and account id, sealed in `values`, are to be erased.", {
    person: personHandle,
    values: personalValues,
  }),
  UserErased: event("The user's email and name, sealed in `values`, are to be erased.", {
    principal: principalName,
    values: personalValues,
  }),
};
