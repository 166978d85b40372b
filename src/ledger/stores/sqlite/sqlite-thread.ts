import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { StoreError } from "../store.js";
import { type Call, type News, openingId, type Reply } from "./messages.js";
import { openSqliteStore, type SqliteStore } from "./sqlite-store.js";

/** Bounds how long the first of the commits that share a transaction waits for the others. */
const appendsPerTransactionMax = 64;

const parent = parentPort as MessagePort;
const tell = (news: News): void => parent.postMessage(news);

function failed(id: number, error: unknown): Reply {
  const outcome = error instanceof StoreError ? error.outcome : "unknown";
  return { id, failure: { outcome, message: (error as Error).message } };
}

function appendTogether(store: SqliteStore, calls: readonly Call<"append">[]): Reply[] {
  try {
    const answers = store.appendAll(calls.map(({ params }) => params));
    return calls.map(({ id }, index) => ({ id, answer: answers[index] }));
  } catch (error) {
    return calls.map(({ id }) => failed(id, error));
  }
}

function carryOut(store: SqliteStore, { id, method, params }: Call): void {
  (Reflect.apply(store[method], store, params) as Promise<unknown>)
    .then(
      (answer): Reply => ({ id, answer }),
      (error: unknown) => failed(id, error),
    )
    .then((reply) => {
      tell([reply]);
      if (method === "close") parent.close();
    });
}

/** Takes calls in the order in which they were made. Appends that wait behind one another share a transaction. */
function take(store: SqliteStore, first: Call): void {
  const appends: Call<"append">[] = [];
  let call: Call | undefined = first;
  while (call?.method === "append") {
    appends.push(call);
    call = appends.length < appendsPerTransactionMax ? receiveMessageOnPort(parent)?.message : undefined;
  }
  if (appends.length > 0) tell(appendTogether(store, appends));
  if (call !== undefined) carryOut(store, call);
}

try {
  const store = await openSqliteStore(workerData as string, false);
  store.watch("", () => tell("changed"));
  parent.on("message", (call: Call) => take(store, call));
  tell([{ id: openingId, answer: store.description }]);
} catch (error) {
  tell([failed(openingId, error)]);
}
