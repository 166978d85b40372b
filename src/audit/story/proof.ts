import type { EventData } from "../../events/index.js";
import { type StoryLines, who } from "./line.js";

export function disagreementInWords({ witness, kind, size, witness_size }: EventData<"WitnessDisagreed">): string {
  return kind === "rollback"
    ? `the witness ${witness} reports a rollback: it has cosigned ${witness_size} events of this ledger, which had only ${size}`
    : `the witness ${witness} reports a fork: the first ${witness_size} events of this ledger are not those that it cosigned`;
}

export const proofLines = {
  WitnessDisagreed: disagreementInWords,
  LedgerVerified: ({ size }, { actor }) => `${who(actor)} verified the first ${size} events in the store`,
  LedgerExported: (_data, { actor }) => `${who(actor)} exported the ledger`,
  ReceiptIssued: ({ of }, { actor }) => `${who(actor)} took a receipt for the event at position ${of}`,
  ReportIssued: ({ from, to }, { actor }) => `${who(actor)} took an access review of ${from} to ${to}`,
} satisfies Partial<StoryLines>;
