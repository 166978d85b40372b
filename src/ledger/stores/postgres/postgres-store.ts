import { pagedIds } from "../paging.js";
import { openFailure } from "../remote.js";
import type { Blob, BlobKind, Commit, Obstacle, Store, StoredEvent, StoredSlot, StoreError } from "../store.js";
import { badUrl, type ServerUrl } from "../url.js";
import { Connections } from "./connections.js";
import { findObstacles } from "./obstacles.js";
import { prepareSchema } from "./schema.js";
import type { ServerRole } from "./session.js";
import { SlotTable } from "./slot-table.js";
import { statements, trialAppend } from "./statements.js";
import { Watchers } from "./watchers.js";

/** Sealed values past this go ahead of their commit, so that no single statement outgrows its time. */
const statementSealedBytesMax = 4 * 1024 * 1024;

export async function openPostgresStore(url: ServerUrl, readOnly: boolean): Promise<Store> {
  if (url.hosts.length > 1) throw badUrl("name one PostgreSQL host, the primary");
  if (url.hosts.length === 0 && !url.options.get("host")) throw badUrl("name a host, or a socket's folder with ?host=");
  const connections = new Connections(url, readOnly);
  try {
    await connections.read({ text: "SELECT 1" }).catch((error: unknown): never => {
      throw openFailure(error);
    });
    await prepareSchema(connections, readOnly);
    const slots = new SlotTable(connections);
    if (!readOnly) await slots.createIfAllowed();
    return new PostgresStore(connections, slots);
  } catch (error) {
    await connections.dialer.close();
    throw error;
  }
}

class PostgresStore implements Store {
  readonly description: string;
  readonly #connections: Connections;
  readonly #slots: SlotTable;
  readonly #watchers: Watchers;
  /** The tenants whose last append has no known outcome. */
  readonly #inDoubt = new Set<string>();

  constructor(connections: Connections, slots: SlotTable) {
    this.description = connections.description;
    this.#connections = connections;
    this.#slots = slots;
    this.#watchers = new Watchers(connections);
  }

  async append(tenant: string, commit: Commit): Promise<"appended" | "conflict"> {
    const { position, events, commitTag, follows, sealed } = commit;
    const groups = groupBySize(sealed);
    const last = groups.pop() ?? [];
    for (const group of groups) {
      await this.#connections.write({ ...statements.putSealed, values: [tenant, ...columns(group)] });
    }
    // An event is one line. As an array, each of its quotes would be escaped here and unescaped by the server.
    const bodies = events.map((event): string => event.body).join("\n");
    const commitTags = [...events.slice(0, -1).map((event): string | undefined => event.commitTag), commitTag];
    const values = [
      tenant,
      position,
      bodies,
      commitTags.slice(0, events.length),
      ...columns(last),
      this.#watchers.payload(tenant),
      follows,
    ];
    const rows = await this.#connections.write({ ...statements.append, values }).catch((error: StoreError): never => {
      if (error.outcome === "unknown") this.#inDoubt.add(tenant);
      throw error;
    });
    const appended = rows.length === 1;
    if (appended) this.#watchers.appended(tenant, position + events.length);
    // A commit whose wait for the synchronous standby was cut short is visible all the same. Before its sender finds
    // it there and answers, a later commit must reach the standby.
    else if (this.#inDoubt.has(tenant)) await this.probe(0);
    this.#inDoubt.delete(tenant);
    return appended ? "appended" : "conflict";
  }

  async read(tenant: string, position: number, limit: number): Promise<StoredEvent[]> {
    const rows = await this.#connections.read<{ position: string; body: string; seal: string | null }>({
      ...statements.read,
      values: [tenant, position, limit],
    });
    return rows.map(
      (row): StoredEvent => ({ position: Number(row.position), body: row.body, commitTag: row.seal ?? undefined }),
    );
  }

  async head(tenant: string): Promise<number> {
    const [row] = await this.#connections.read<ServerRole & { size: string }>({ ...statements.head, values: [tenant] });
    this.#connections.sessions.assertPrimary(row as ServerRole);
    return Number(row?.size);
  }

  async probe(bytes: number): Promise<void> {
    await this.#connections.write(statements.probe);
    if (bytes > 0) await this.#connections.write({ text: trialAppend(bytes) });
  }

  obstacles(): Promise<Obstacle[]> {
    return findObstacles(this.#connections);
  }

  async put(tenant: string, kind: BlobKind, blob: Blob): Promise<boolean> {
    const rows = await this.#connections.write({ ...statements.put, values: [tenant, kind, blob.id, blob.bytes] });
    return rows.length === 1;
  }

  async get(tenant: string, kind: BlobKind, id: string): Promise<Buffer | undefined> {
    const [row] = await this.#connections.read<{ bytes: Buffer | null }>({
      ...statements.get,
      values: [tenant, kind, id],
    });
    return row?.bytes ?? undefined;
  }

  list(tenant: string, kind: BlobKind): AsyncIterable<string> {
    return pagedIds(async (after: string, limit: number): Promise<string[]> => {
      const rows = await this.#connections.read<{ id: string }>({
        ...statements.list,
        values: [tenant, kind, after, limit],
      });
      return rows.map((row): string => row.id);
    });
  }

  async erase(tenant: string, kind: BlobKind, ...ids: string[]): Promise<void> {
    await this.#connections.write({ ...statements.erase, values: [tenant, kind, ids] });
  }

  readSlot(tenant: string, name: string): Promise<StoredSlot | undefined> {
    return this.#slots.read(tenant, name);
  }

  writeSlot(tenant: string, name: string, slot: StoredSlot): Promise<boolean> {
    return this.#slots.write(tenant, name, slot);
  }

  listSlots(tenant: string): Promise<string[]> {
    return this.#slots.names(tenant);
  }

  watch(tenant: string, changed: () => void): () => void {
    return this.#watchers.watch(tenant, changed);
  }

  async close(): Promise<void> {
    this.#watchers.stop();
    await this.#connections.dialer.close();
  }
}

function groupBySize(blobs: readonly Blob[]): Blob[][] {
  const groups: Blob[][] = [];
  let room = -1;
  for (const blob of blobs) {
    if (blob.bytes.length > room) {
      groups.push([]);
      room = statementSealedBytesMax;
    }
    groups.at(-1)?.push(blob);
    room -= blob.bytes.length;
  }
  return groups;
}

function columns(blobs: readonly Blob[]): [ids: string[], bytes: Buffer[]] {
  return [blobs.map((blob): string => blob.id), blobs.map((blob): Buffer => blob.bytes)];
}
