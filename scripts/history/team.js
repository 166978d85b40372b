// A small team of agents. The script plays each worker's watcher, so the ledger has their lives and no process runs.
import { newId } from "../../dist/system/ids.js";

const team = "triage";
const host = "hst_example";
const workplace = { type: "agent", project: "/srv/support" };
const capability = "example-control-capability-of-the-lead";

async function spawn(world, lead, agent) {
  const terms = { spawn: newId("spn"), team, agent, ...workplace, host, allow_remote: false, grace_ms: 5000 };
  const { generation, watcher_token } = await lead("agent/spawn", { ...terms, capability });
  const watcher = world.as(watcher_token);
  const leader = { pid: world.pick(2000, 30_000), start: 1 };
  await watcher("watcher/ready", { placement: { host, boot: "example", leader } });
  world.wait(world.pick(300, 900));
  return { agent, generation, watcher };
}

async function askToDespawn(world, lead, { agent, generation }) {
  const { epoch } = await lead("agent/list", { team });
  const request = { operation: "lifecycle.despawn", version: 1, team, agent, generation, epoch, capability };
  const expires_at = new Date(world.now + 60_000).toISOString();
  return (await lead("agent/control", { ...request, expires_at, replay_key: newId("key") })).id;
}

async function despawn(world, lead, worker) {
  const held = { control: await askToDespawn(world, lead, worker), claim: newId("clm") };
  await worker.watcher("watcher/claim", held);
  const { authorization } = await worker.watcher("watcher/authorize", { ...held, local: true, in_place: true });
  await worker.watcher("watcher/report", { outcome: "despawned", authorization });
}

/** A lead despawns its worker, spawns it again, and by mistake aims a control at the first generation. */
export async function teamwork(world) {
  const lead = world.as((await world.call("agent/join", { team, agent: "lead", ...workplace })).token);
  const first = await spawn(world, lead, "researcher");
  await despawn(world, lead, first);
  const second = await spawn(world, lead, "researcher");
  await askToDespawn(world, lead, first);
  await despawn(world, lead, second);
  const writer = await spawn(world, lead, "writer");
  await writer.watcher("watcher/report", { outcome: "exited", exit_code: 0 });
}
