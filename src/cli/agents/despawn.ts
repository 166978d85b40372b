import { setTimeout as sleep } from "node:timers/promises";
import type { OpResult, TxcoClient } from "../../client/index.js";
import { subscribe } from "../../client/subscription.js";
import { isPassing } from "../../client/transport.js";
import { type ControlReason, despawnOperation } from "../../events/agents/controls.js";
import { clientOf, controlCapability, seatIdOf } from "../../lifecycle/seat-file.js";
import { Worker } from "../../lifecycle/worker.js";
import { isOpen } from "../../projections/agents/controls.js";
import { newId } from "../../system/ids.js";
import { CliError, unreachableExit, usageError } from "../io/errors.js";
import { note, type Session } from "../session.js";
import { currentSeat, hostOf } from "./connection.js";
import { force, type WhichWorker } from "./recover.js";
import type { Acting } from "./roster.js";

const timeoutSecondsMax = 3600;
const reconnectMs = 250;

type Control = OpResult<"agent/control">;

export interface DespawnFlags extends Acting, WhichWorker {
  force?: boolean;
  timeout: number;
  generation?: number;
  replayKey?: string;
}

const onItsHost = "on its host, run: txco agent";
const notAWorker = "it was not spawned, so it has no controller; see: txco agent status";
const advice: Record<ControlReason | "expired", string> = {
  expired: `no watcher took it in time; ${onItsHost} recover`,
  actor_lost: `its watcher was lost while applying it, and nothing is retried; ${onItsHost} recover`,
  teardown_failed: `something of the worker survived; ${onItsHost} recover`,
  not_controller: `only the registration that spawned a worker despawns it; ${onItsHost} despawn --force`,
  controller_revoked: `the registration that spawned it has ended; ${onItsHost} despawn --force`,
  not_local: `it was spawned without --allow-remote, and with another host key; ${onItsHost} despawn`,
  stale_placement: `it is not where it was placed; ${onItsHost} despawn --force`,
  stale_generation: "that generation is not the current one; see: txco agent status",
  stale_epoch: "the team's mode has changed since; run again: txco agent despawn",
  restored: "the ledger was restored; see: txco agent status",
  target_gone: "the worker has already ended; see: txco agent status",
  target_not_ready: "the worker is still provisioning; see: txco agent status",
  target_reserved: "another control was authorized first; see: txco agent status",
  too_many: "it has too many open controls; see: txco agent status",
  replayed: "the replay key was used for another control; see: txco agent status",
  bad_capability: "this seat's capability is not that spawn's; see: txco agent status",
  unknown_operation: "the chassis does not know this operation; see: txco agent status",
};

/** The ledger gives every control a result, so this waits as long as it can be reached, and through a restart. */
async function resultOf(client: TxcoClient, submitted: Control, outageMsMax: number): Promise<Control> {
  let control = submitted;
  let heardAt = performance.now();
  while (isOpen(control)) {
    try {
      for await (control of subscribe(client, "agent/control", { id: control.id })) heardAt = performance.now();
    } catch (error) {
      if (!isPassing(error)) throw error;
    }
    if (!isOpen(control)) break;
    if (performance.now() - heardAt > outageMsMax) {
      const message = `the chassis stopped answering while ${control.id} was ${control.state}; see: txco agent status`;
      throw new CliError("unreachable", `${message} ${control.team} ${control.agent}`, unreachableExit);
    }
    await sleep(reconnectMs);
  }
  return control;
}

export async function despawn(session: Session, flags: DespawnFlags, team: string, agent: string): Promise<void> {
  if (flags.force) return force(session, flags, team, agent);
  if (flags.spawn !== undefined)
    throw usageError("--spawn goes with --force; choose a control's target with --generation");
  const { as, timeout, replayKey: replay_key = newId("key") } = flags;
  if (timeout <= 0 || timeout > timeoutSecondsMax)
    throw usageError(`--timeout: must be over 0 and at most ${timeoutSecondsMax} seconds`);
  const seat = currentSeat();
  const client = clientOf(seat);
  const host = hostOf(session);

  const target = await client.call("agent/status", { team, agent, limit: 1 });
  const spawn = target.spawn?.id ?? "";
  const request = {
    ...{ ...despawnOperation, team, agent, as, epoch: target.epoch, replay_key },
    generation: flags.generation ?? Math.max(target.generation, 1),
    // By the chassis's clock, which is the one that judges it.
    expires_at: new Date(Date.parse(target.now) + timeout * 1000).toISOString(),
  };
  const proofs = {
    capability: controlCapability(seat, spawn),
    host_proof: host.prove({ spawn, issuer: seatIdOf(seat), request }),
  };
  const submitted = await client.call("agent/control", { ...request, ...proofs });
  if (
    isOpen(submitted) &&
    Worker.named(host, team, agent).some((worker) => worker.record.spawn === spawn && !worker.isAlive("watcher"))
  ) {
    note(`The watcher of ${agent} is not running. Start another with: txco agent recover ${team} ${agent}`);
  }

  const { steps, ...result } = await resultOf(client, submitted, timeout * 1000);
  if (result.state === "completed") return session.record(session.json ? { ...result, steps } : result);
  const { id, state, reason } = result;
  const next = target.spawn === undefined ? notAWorker : advice[reason ?? "expired"];
  const message = `${id} ended ${state}${reason ? ` (${reason})` : ""}: ${next} ${team} ${agent}`;
  note(`txco: ${message}`);
  if (session.json) session.record({ ...result, steps, error: { code: reason ?? state, message } });
  process.exitCode = 1;
}
