import { randomBytes, randomUUID } from "node:crypto";
import { inspect } from "node:util";
import { expect, onTestFinished, vi } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { type Commit, type Store, StoreError } from "../../src/ledger/stores/store.js";

/** Opens a store that is closed when the test ends. */
export async function open(url: string, options = {}) {
  const store = await openStore(url, options);
  onTestFinished(() => store.close());
  return store;
}

export const blob = (size = 48, id: string = randomUUID()) => ({ id, bytes: randomBytes(size) });

export function commit(position: number, count = 1, { sealed = [], note = "" } = {}): Commit {
  const events = Array.from({ length: count }, (_, index) => {
    const id = randomUUID();
    return { id, type: "Noted", body: JSON.stringify({ id, position: position + index, note }) };
  });
  return { position, events, commitTag: `k1.${randomBytes(32).toString("base64url")}`, sealed };
}

/** What reading these commits back must give. */
export const rowsOf = (...commits: Commit[]) =>
  commits.flatMap(({ position, events, commitTag }) =>
    events.map(({ body }, index) => ({
      position: position + index,
      body,
      commitTag: index === events.length - 1 ? commitTag : undefined,
    })),
  );

export async function readAll(store: Store, tenant = "default") {
  const rows = [];
  for (;;) {
    const page = await store.read(tenant, rows.length, 1000);
    if (page.length === 0) return rows;
    rows.push(...page);
  }
}

export async function listed(store: Store, kind: "sealed" | "keyrings" = "sealed", tenant = "default") {
  const ids = [];
  for await (const id of store.list(tenant, kind)) ids.push(id);
  return ids.sort();
}

export async function failureOf(work: Promise<unknown>): Promise<StoreError> {
  const error = await work.then(
    (answer) => ({ answer }),
    (thrown) => thrown,
  );
  expect(error).toBeInstanceOf(StoreError);
  return error;
}

export const everythingIn = (value: unknown) => inspect(value, { depth: null, showHidden: true });

export const eventually = <Result>(check: () => Result | Promise<Result>) =>
  vi.waitFor(check, { timeout: 30_000, interval: 20 });

/** Waits until a watch is surely listening, by having `other` append until it is heard. */
export async function watching(store: Store, other: Store, tenant = "default") {
  const changed = vi.fn();
  const stop = store.watch(tenant, changed);
  const hears = async () => {
    changed.mockClear();
    await eventually(async () => {
      await other.append(tenant, commit(await other.head(tenant)));
      expect(changed.mock.calls.length).toBeGreaterThan(1);
    });
  };
  await hears();
  return { changed, stop, hears };
}
