import { randomBytes } from "node:crypto";
import { vi } from "vitest";
import { newId } from "../../src/system/ids.js";

export const team = "crew";
const host = "hst_standin";

let tenants = 0;

export function eventually(check) {
  return vi.waitFor(check, { timeout: 30_000, interval: 20 });
}

/** A new tenant whose team has a lead. Its workers are only entries in the ledger: no process is started. */
export async function ledgerCrew(node) {
  const tenant = `crew-${++tenants}`;
  await node.client.call("tenant/create", { name: tenant });
  return crewIn(node, tenant);
}

export async function crewIn(node, tenant) {
  const admin = node.clientFor({ tenant });
  const seated = (token) => Object.assign(node.clientFor({ tenant, token }), { token });
  const join = async (agent, params) => {
    const { token = params?.seat_token } = await admin.call("agent/join", { team, agent, project: "/p", ...params });
    return seated(token);
  };
  const lead = await join("lead");

  /** Answers what the worker's host would hold, with the watcher's three steps. */
  const provision = async (agent = "worker", { by = lead, ...terms } = {}) => {
    const capability = randomBytes(32).toString("hex");
    const params = { spawn: newId("spn"), team, agent, type: "t", project: "/p", host, capability };
    const spawn = await by.call("agent/spawn", { ...params, allow_remote: false, grace_ms: 1000, ...terms });
    const watcher = seated(spawn.watcher_token);
    const claim = newId("clm");
    const { epoch } = await admin.call("agent/list", { team });
    const placement = { host, boot: "boot", leader: { pid: 4242, start: 1 } };
    const worker = {
      spawn,
      capability,
      watcher,
      seat: seated(spawn.worker_token),
      ready: (more) => watcher.call("watcher/ready", { placement, ...more }),
      despawn: ({ from = by, ...change } = {}) =>
        from.call("agent/control", {
          ...{ operation: "lifecycle.despawn", version: 1, team, agent, generation: spawn.generation, epoch },
          ...{
            expires_at: new Date((node.chassis?.clock() ?? Date.now()) + 30_000).toISOString(),
            replay_key: newId("key"),
          },
          ...{ capability, ...change },
        }),
      claim: ({ id }, change) => watcher.call("watcher/claim", { control: id, claim, ...change }),
      authorize: ({ id }, change) =>
        watcher.call("watcher/authorize", { control: id, claim, local: true, in_place: true, ...change }),
      apply: async (control, change) => worker.authorize(await worker.claim(control), change),
      complete: ({ authorization }) => watcher.call("watcher/report", { outcome: "despawned", authorization }),
    };
    return worker;
  };

  return {
    tenant,
    admin,
    lead,
    join,
    provision,
    async spawn(agent, terms) {
      const worker = await provision(agent, terms);
      await worker.ready();
      return worker;
    },
    status: (agent = "worker") => admin.call("agent/status", { team, agent, limit: 100 }),
    events: async (pattern = /./) => (await node.events(tenant)).filter(({ type }) => pattern.test(type)),
    cli: (args, options) => node.cli(["--tenant", tenant, ...args], options),
  };
}

export async function crewWithWorker(node) {
  const crew = await ledgerCrew(node);
  return { crew, worker: await crew.spawn() };
}

export const rejected = (reason) => ({ state: "rejected", reason });
