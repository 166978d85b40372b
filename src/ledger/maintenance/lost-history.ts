import { appendFileSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { type LedgerEvent, parseEvent } from "../../events/index.js";
import { erasedBy } from "../../projections/retention.js";
import { eventsPerRead } from "../history.js";
import { endOf } from "../moved-marker.js";
import type { Store, StoredEvent } from "../stores/store.js";
import type { LedgerSnapshot } from "./ledgers.js";
import { worthRedoing } from "./worth-redoing.js";

const listedToRedoMax = 1000;

/** What an abandoned store still holds past a backup. That store may be damaged, so none of this is verified. */
export interface LostHistory {
  readonly events: number;
  readonly by_type: Record<string, number>;
  /** The first `listedToRedoMax` of them. */
  readonly redo: readonly LedgerEvent[];
  readonly redo_count: number;
  /** How many values the lost events erased. Those that the older history holds are back. */
  readonly erasures: number;
  /** False if some of what was lost could not be read. */
  readonly complete: boolean;
  /** Every lost event, as JSON Lines. */
  readonly file: string | undefined;
}

/** Events have random ids, so two histories that differ at one position differ at every later one. */
async function sharedSize(kept: LedgerSnapshot, abandoned: Store): Promise<number> {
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

/**
 * `kept` is undefined for a tenant that the backup lacks. A damaged store may fail at any read, which must neither
 * stand in the way of its restore nor lose what was read before. So `warn` is told what is missing.
 */
export async function readLostHistory(
  abandoned: Store,
  { tenant, kept, file }: { tenant: string; kept: LedgerSnapshot | undefined; file: string },
  warn: (message: string) => void,
): Promise<LostHistory> {
  const lost = {
    events: 0,
    by_type: {} as Record<string, number>,
    redo: [] as LedgerEvent[],
    redo_count: 0,
    erasures: 0,
  };
  let complete = true;
  const missing = (why: string): void => {
    complete = false;
    warn(`${why}, so there may be more changes to make again in ${tenant} than are listed`);
  };
  let saved = true;
  const save = (page: readonly StoredEvent[]): void => {
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      appendFileSync(file, page.map(({ body }) => `${body}\n`).join(""), { mode: 0o600, flush: true });
    } catch (error) {
      saved = false;
      warn(
        `the lost events of ${tenant} could not be saved (${(error as Error).message}); they are only in the abandoned store`,
      );
    }
  };

  try {
    const { size } = await endOf(abandoned, tenant);
    for (let position = kept ? await sharedSize(kept, abandoned) : 0; position < size; ) {
      const page = await abandoned.read(tenant, position, Math.min(eventsPerRead, size - position));
      if (saved) save(page);
      for (const event of page.map(({ body }) => readable(body))) {
        const type = event?.type ?? "unreadable";
        lost.events += 1;
        lost.by_type[type] = (lost.by_type[type] ?? 0) + 1;
        if (event) lost.erasures += erasedBy(event).length;
        if (event && worthRedoing[event.type] && ++lost.redo_count <= listedToRedoMax) lost.redo.push(event);
      }
      position = Math.max(page.at(-1)?.position ?? size, position) + 1;
    }
    if (lost.by_type.unreadable) missing(`${lost.by_type.unreadable} of the lost events cannot be read`);
  } catch (error) {
    missing(`the abandoned store failed after ${lost.events} lost events (${(error as Error).message})`);
  }
  return { ...lost, complete, file: saved && lost.events > 0 ? file : undefined };
}
