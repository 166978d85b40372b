import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { type EventType, type LedgerEvent, parseEvent } from "../../events/index.js";
import { eventsPerRead } from "../history.js";
import { endOf } from "../moved-marker.js";
import type { Store } from "../stores/store.js";
import type { Pinned } from "./ledgers.js";

export const listedToRedoMax = 1000;

/** Changes that took access away or replaced a value. Losing one may hand that access, or the old value, back. */
const worthRedoing: ReadonlySet<EventType> = new Set([
  "CredentialRevoked",
  "KeysRotated",
  "MasterKeyRotated",
  "PasswordRevoked",
  "PrincipalDisabled",
  "SecretPolicySet",
  "SecretRevoked",
  "SecretVersionStored",
  "StacksActivated",
  "StandingGrantRevoked",
  "TenantSuspended",
]);

/** What an abandoned store still holds past a backup. That store may be damaged, so none of this is verified. */
export interface LostHistory {
  readonly events: number;
  readonly by_type: Record<string, number>;
  /** The first `listedToRedoMax` of them. */
  readonly redo: readonly LedgerEvent[];
  readonly redo_count: number;
  /** Every lost event, as JSON Lines. */
  readonly file: string | undefined;
}

/** Events have random ids, so two histories that differ at one position differ at every later one. */
async function sharedSize(kept: Pinned, abandoned: Store): Promise<number> {
  const bodyAt = async (store: Store, position: number): Promise<string | undefined> =>
    (await store.read(kept.tenant, position, 1))[0]?.body;
  let [shared, unshared] = [0, kept.size + 1];
  for (let size = kept.size; size > shared; size = Math.floor((shared + unshared) / 2)) {
    if ((await bodyAt(kept.store, size - 1)) === (await bodyAt(abandoned, size - 1))) shared = size;
    else unshared = size;
  }
  return shared;
}

function readable(body: string): LedgerEvent | undefined {
  try {
    return parseEvent(body);
  } catch {
    return undefined;
  }
}

/** `kept` is undefined for a tenant that the backup lacks. */
export async function readLostHistory(
  abandoned: Store,
  { tenant, kept, file }: { tenant: string; kept: Pinned | undefined; file: string },
): Promise<LostHistory> {
  const { size } = await endOf(abandoned, tenant);
  const lost = { events: 0, by_type: {} as Record<string, number>, redo: [] as LedgerEvent[], redo_count: 0 };
  for (let position = kept ? await sharedSize(kept, abandoned) : 0; position < size; ) {
    const page = await abandoned.read(tenant, position, Math.min(eventsPerRead, size - position));
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    appendFileSync(file, page.map(({ body }) => `${body}\n`).join(""), { mode: 0o600, flush: true });
    for (const event of page.map(({ body }) => readable(body))) {
      const type = event?.type ?? "unreadable";
      lost.events += 1;
      lost.by_type[type] = (lost.by_type[type] ?? 0) + 1;
      if (event && worthRedoing.has(event.type) && ++lost.redo_count <= listedToRedoMax) lost.redo.push(event);
    }
    position = Math.max(page.at(-1)?.position ?? size, position) + 1;
  }
  return { ...lost, file: lost.events > 0 ? file : undefined };
}
