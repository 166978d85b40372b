import * as z from "zod";
import { count, event } from "./fields.js";

/** A name goes into events, terminals and pages, so it is narrower than a signed note allows. */
export const witnessNameShape = /^[!-*,-~]{1,128}$/;

export const disagreementKind = z.enum(["fork", "rollback"]);

export const witnessEvents = {
  WitnessDisagreed: event(
    "A witness would not cosign the head of `size` events, since it holds a checkpoint of this origin that the " +
      "ledger does not extend: a longer one (`rollback`), or one with other events (`fork`).",
    {
      witness: z.string().regex(witnessNameShape),
      origin: z.string().max(256),
      kind: disagreementKind,
      size: count,
      witness_size: count,
    },
  ),
};
