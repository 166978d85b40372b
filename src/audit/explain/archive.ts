import { type EventType, type LedgerEvent, parseEvent } from "../../events/index.js";
import { Refused } from "../../ledger/errors.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Audit } from "../audit.js";
import type { Archive } from "./explain.js";
import type { LookBack } from "./lookups.js";
import type { Past } from "./past.js";

function parsed(body: string | undefined): LedgerEvent | undefined {
  return body === undefined ? undefined : parseEvent(body);
}

/** A ledger as its audit index finds it, for one answer. `sync` the ledger first. */
export function indexedArchive(audit: Audit, ledger: Ledger): Archive {
  // The requests of one opening ask much the same.
  const found = new Map<string, Promise<LedgerEvent | undefined>>();
  const lookBack = <Type extends EventType>(sought: LookBack): Promise<LedgerEvent<Type> | undefined> => {
    const key = JSON.stringify(sought);
    if (!found.has(key)) found.set(key, audit.ask(ledger, "lookBack", sought).then(parsed));
    return found.get(key) as Promise<LedgerEvent<Type> | undefined>;
  };
  const pastAt = (before: number): Past => ({
    position: before,
    today: ledger.state,
    last: (subject) => lookBack({ subject, before }),
    mintOf: (grant) => lookBack({ grant, before }),
    lastMintOfRun: (stack, run) => lookBack({ stack, run, before }),
    at: async (position) => parsed((await audit.ask(ledger, "bodies", [position]))[0]),
    approvalEvents: (id) => audit.ask(ledger, "approvalEvents", { id }),
    before: pastAt,
    async spending(grant) {
      const { spent, last } = await audit.ask(ledger, "spending", { grant, before });
      return { spent, last: parsed(last) };
    },
  });
  const eventsOfRequest = (rid: string): Promise<LedgerEvent[]> =>
    audit.eventsOfRequest(ledger, rid).catch((error: unknown) => {
      if (error instanceof Refused && error.code === "not_found") return [];
      throw error;
    });
  return { size: ledger.size, eventsOfRequest, before: pastAt };
}
