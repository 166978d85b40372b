import * as z from "zod";
import { count, event, instant, ordinal } from "./fields.js";

export const proofEvents = {
  LedgerVerified: event("The first `size` events were read again from the store, and have this root (in hex).", {
    size: ordinal,
    root: z.string().length(64),
  }),
  LedgerExported: event("An export was asked for. It holds this event and every earlier one.", {}),
  ReceiptIssued: event("A receipt was asked for, which shows the event at the position `of`.", { of: count }),
  ReportIssued: event("An access review of this period was asked for.", { from: instant, to: instant }),
};
