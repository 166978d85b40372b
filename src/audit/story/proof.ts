import { type StoryLines, who } from "./line.js";

export const proofLines = {
  LedgerVerified: ({ size }, { actor }) => `${who(actor)} verified the first ${size} events in the store`,
  LedgerExported: (_data, { actor }) => `${who(actor)} exported the ledger`,
  ReceiptIssued: ({ of }, { actor }) => `${who(actor)} took a receipt for the event at position ${of}`,
  ReportIssued: ({ from, to }, { actor }) => `${who(actor)} took an access review of ${from} to ${to}`,
} satisfies Partial<StoryLines>;
