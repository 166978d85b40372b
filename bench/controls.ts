import { join } from "node:path";
import { subscribe } from "../src/client/subscription.js";
import { despawnOperation } from "../src/events/agents/controls.js";
import { clientOf, controlCapability, readSeatFile } from "../src/lifecycle/seat-file.js";
import { startProcess } from "../test/support/chassis.js";
import { scratch } from "../test/support/scratch.js";
import { atMost, type Figure, timed } from "./figures.js";

const samples = 300;
const targetMs = 100;
const [team, agent] = ["crew", "worker"];

/**
 * Times controls from just before they are sent until the ledger has the claim of a real watcher, so each figure
 * includes the way back. They carry no host proof, so the watcher turns each down and the worker lives for the next.
 */
export async function controls(): Promise<Figure[]> {
  const node = await startProcess();
  const seatFile = join(scratch(), "seat");
  await node.json(["agent", "join", team, "lead", "--seat-out", seatFile]);
  const asLead = (...args: string[]) => node.json(["agent", ...args], { env: { TXCO_SEAT: seatFile } });
  const seat = readSeatFile(seatFile);
  const lead = clientOf(seat);
  const spawnMs = await timed(() => asLead("spawn", team, agent, "--", "sleep", "600"));

  const latencies: number[] = [];
  let despawnMs: number;
  try {
    const { spawn, generation, epoch } = await lead.call("agent/status", { team, agent });
    const target = {
      ...despawnOperation,
      team,
      agent,
      generation,
      epoch,
      capability: controlCapability(seat, spawn.id),
    };
    for (let sample = 0; sample < samples; sample++) {
      const sent = Date.now();
      const expires_at = new Date(sent + 30_000).toISOString();
      let control = await lead.call("agent/control", { ...target, expires_at, replay_key: `sample-${sample}` });
      for await (control of subscribe(lead, "agent/control", { id: control.id }));
      latencies.push(Date.parse(control.steps.find(({ state }) => state === "claimed").at) - sent);
    }
  } finally {
    despawnMs = await timed(() => asLead("despawn", team, agent));
  }

  latencies.sort((a, b) => a - b);
  const reach = (name: string, share: number): Figure => ({
    measure: `a control reaches its watcher, ${name} of ${samples} (ms)`,
    value: latencies[Math.ceil(share * samples) - 1],
    target: atMost(targetMs),
  });
  return [
    reach("median", 0.5),
    reach("p99", 0.99),
    reach("worst", 1),
    { measure: "txco agent spawn, until ready (ms)", value: spawnMs },
    { measure: "txco agent despawn, until completed (ms)", value: despawnMs },
  ];
}
