import { pagedIds } from "../paging.js";
import { openFailure } from "../remote.js";
import type { Blob, BlobKind, Commit, Store, StoredEvent } from "../store.js";
import { badUrl, type ServerUrl } from "../url.js";
import { Connections } from "./connections.js";
import { Listener } from "./listener.js";
import { prepareSchema } from "./schema.js";
import { statements } from "./statements.js";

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
    return new PostgresStore(connections);
  } catch (error) {
    await connections.close();
    throw error;
  }
}

class PostgresStore implements Store {
  readonly description: string;
  readonly #connections: Connections;
  readonly #listener: Listener;

  constructor(connections: Connections) {
    this.description = connections.description;
    this.#connections = connections;
    this.#listener = new Listener(connections);
  }

  async append(tenant: string, commit: Commit): Promise<"appended" | "conflict"> {
    const { position, events, seal, follows, sealed } = commit;
    const groups = groupBySize(sealed);
    const last = groups.pop() ?? [];
    for (const group of groups) {
      await this.#connections.write({ ...statements.putSealed, values: [tenant, ...columns(group)] });
    }
    // An event is one line. As an array, each of its quotes would be escaped here and unescaped by the server.
    const bodies = events.map((event): string => event.body).join("\n");
    const seals = [...events.slice(0, -1).map((event): string | undefined => event.seal), seal];
    const values = [
      tenant,
      position,
      bodies,
      seals.slice(0, events.length),
      ...columns(last),
      this.#listener.payload(tenant),
      follows,
    ];
    const rows = await this.#connections.write({ ...statements.append, values });
    return rows.length === 1 ? "appended" : "conflict";
  }

  async read(tenant: string, position: number, limit: number): Promise<StoredEvent[]> {
    const rows = await this.#connections.read<{ position: string; body: string; seal: string | null }>({
      ...statements.read,
      values: [tenant, position, limit],
    });
    return rows.map(
      (row): StoredEvent => ({ position: Number(row.position), body: row.body, seal: row.seal ?? undefined }),
    );
  }

  async head(tenant: string): Promise<number> {
    const [row] = await this.#connections.read<{ size: string }>({ ...statements.head, values: [tenant] });
    return Number(row?.size);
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

  async erase(tenant: string, kind: BlobKind, id: string): Promise<void> {
    await this.#connections.write({ ...statements.erase, values: [tenant, kind, id] });
  }

  watch(tenant: string, changed: () => void): () => void {
    return this.#listener.watch(tenant, changed);
  }

  async close(): Promise<void> {
    this.#listener.stop();
    await this.#connections.close();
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
