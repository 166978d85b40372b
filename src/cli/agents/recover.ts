import type { OpResult } from "../../client/index.js";
import { callMsMax } from "../../lifecycle/conclusion.js";
import type { Host } from "../../lifecycle/host.js";
import { recover as examine, type Settled, settle } from "../../lifecycle/recovery.js";
import { Worker } from "../../lifecycle/worker.js";
import { CliError, usageError } from "../io/errors.js";
import { note, type Session } from "../session.js";
import { hostOf, relocated, teamClient } from "./connection.js";
import { startWatcher } from "./watcher-process.js";

export interface WhichWorker {
  spawn?: string;
}

/** It goes by this host's own records alone, so it needs neither a chassis nor a seat. */
function localWorker(
  session: Session,
  host: Host,
  { spawn }: WhichWorker,
  team: string,
  agent: string,
): Worker | undefined {
  const tenant = session.chosenTenant;
  const found = Worker.named(host, team, agent).filter(
    ({ record }) =>
      record.spawn === (spawn ?? record.spawn) && record.access.tenant === (tenant ?? record.access.tenant),
  );
  const [worker] = found;
  if (worker === undefined) return undefined;
  if (found.length > 1) {
    const choices = found.map(
      ({ record }) => `${record.spawn} (tenant ${record.access.tenant}, generation ${record.generation})`,
    );
    throw usageError(`several workers here have that name; choose one with --spawn: ${choices.join(", ")}`);
  }
  if (worker.record.host !== host.id) {
    throw new CliError(
      "other_host",
      `${worker.folder} was written under another host key, so its pids mean nothing here`,
    );
  }
  worker.write("record", { ...worker.record, access: relocated(worker.record.access) });
  return worker;
}

async function latestSpawn(session: Session, team: string, agent: string): Promise<OpResult<"agent/status">["spawn"]> {
  const signal = AbortSignal.timeout(callMsMax);
  return (await teamClient(session).call("agent/status", { team, agent, limit: 1 }, { signal })).spawn;
}

/** A record goes once the ledger knows of the worker's end, and then there is nothing left to do. */
async function confirmEnded(
  session: Session,
  host: Host,
  which: WhichWorker,
  team: string,
  agent: string,
): Promise<void> {
  const { id, state, generation, cause } = (await latestSpawn(session, team, agent).catch(() => undefined)) ?? {};
  if (state === "ended" && id === (which.spawn ?? id)) {
    return session.record({ team, agent, generation, spawn: id, outcome: "already_ended", cause, reported: true });
  }
  const where = "run this on the host that spawned it, with the same --data";
  throw new CliError("not_found", `${host.workers} has no worker ${agent} of ${team}; it has ended, or else ${where}`);
}

function print(session: Session, { record }: Worker, result: Settled | { outcome: "watched" | "rewatched" }): void {
  const { team, agent, generation, spawn } = record;
  if (result.outcome === "survived") {
    throw new CliError(
      "survived",
      `something of ${agent} survived a KILL, or its pane did not close; see: txco agent status ${team} ${agent}`,
    );
  }
  session.record({ team, agent, generation, spawn, ...result });
  if ("reported" in result && !result.reported) {
    note(
      `The chassis has not been told. Its watcher goes on trying; to be sure, later run: txco agent recover ${team} ${agent}`,
    );
  }
}

export async function force(session: Session, which: WhichWorker, team: string, agent: string): Promise<void> {
  const host = hostOf(session);
  const worker = localWorker(session, host, which, team, agent);
  if (worker === undefined) return confirmEnded(session, host, which, team, agent);
  print(session, worker, await settle(worker, "forced"));
}

export async function recover(session: Session, which: WhichWorker, team: string, agent: string): Promise<void> {
  const host = hostOf(session);
  const worker = localWorker(session, host, which, team, agent);
  if (worker === undefined) return confirmEnded(session, host, which, team, agent);
  const found = await examine(worker);
  if (typeof found !== "string") return print(session, worker, found);
  const { spawn } = worker.record;
  if (found === "unwatched" && (await startWatcher(host, spawn)) === undefined) {
    throw new CliError("not_started", `a new watcher did not start; see ${host.logOf(spawn)}`);
  }
  print(session, worker, { outcome: found === "watched" ? found : "rewatched" });
}
