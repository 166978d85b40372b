import { stalledAfterMs } from "../../feed-laws.js";
import { law, uphold } from "../../law.js";

/** Several times the longest that a feed waits between two attempts, with time to send what is left. */
const momentsMax = 300;

/** Lets seconds pass until `check` no longer throws. */
async function eventually(world, check) {
  for (let moments = 1; ; moments++) {
    await world.moment(1000, 60);
    try {
      return await check();
    } catch (breach) {
      if (moments === momentsMax) throw breach;
    }
  }
}

async function listed(world, node) {
  const [{ items }] = await world.perform(node, [{ op: "feed/list", params: {} }]);
  return items;
}

/** A feed that is refused with 410 is on record as stalled at once, and one that is refused otherwise after a while. */
async function checkStalls(world) {
  const { receiver, feedLaws, count } = world;
  const refusedWith = (status) =>
    [...feedLaws.lives].flatMap(([name, life]) =>
      receiver.statuses.get(name) === status && life.owed < life.end && life.removal === undefined
        ? [{ name, life }]
        : [],
    );
  const allStalled = (status) => {
    for (const { name, life } of refusedWith(status)) uphold(law.stalled, life.stall, { unrecorded: name });
  };
  await eventually(world, () => allStalled(410));
  if (refusedWith(410).length > 0) count("settled disabled");
  if (refusedWith(503).length === 0) return;
  await eventually(world, () => {
    world.moveClocks(stalledAfterMs / 10);
    allStalled(503);
  });
  count("settled stuck");
}

/** The admin rewinds a feed that a 410 has stopped, and drops one that has lost a secret. No other needs a new event. */
async function checkDelivery(world) {
  const { receiver, feedLaws, nodes, commands, witnesses, count } = world;
  receiver.statuses.clear();
  await eventually(world, async () => {
    for (const node of nodes) {
      for (const feed of await listed(world, node)) {
        if (feed.state === "disabled") await world.perform(node, [commands.rewind(feed.name, 0)]);
        if (/^a removed feed gets no new value/.test(feed.last_error))
          await world.perform(node, [{ op: "feed/drop", params: { name: feed.name } }]);
        uphold(feed.lag > 0 ? law.delivered : law.stalled, feed.state === "current" && !feed.removed, feed);
      }
    }
    for (const life of feedLaws.lives.values()) life.checkDelivered();
    for (const { name, held } of witnesses) uphold(law.cosigned, held === feedLaws.events.length, { name, held });
  });
  count("settled current");
}

/** The laws about what happens in the end, once the store, the network and the clocks have stopped failing. */
export async function settle(world) {
  // A feed whose secret address failed to be stored would rightly wait for it.
  await world.perform(world.nodes[0], world.commands.missingAddresses());
  await checkStalls(world);
  await checkDelivery(world);
}
