import { setImmediate } from "node:timers/promises";
import { beforeAll, describe, expect, test } from "vitest";
import { segmentEvents } from "../../src/audit/index/segments.js";
import { exposure } from "../../src/audit/questions/exposure.js";
import { holders } from "../../src/audit/questions/holders.js";
import { releases } from "../../src/audit/questions/releases.js";
import { manualClock, startNode } from "../support/chassis.js";
import * as naive from "./naive.js";
import { capability, principals, randomHistory, secrets } from "./random-history.js";
import { indexOf } from "./support.js";

const clock = manualClock();
let node;
beforeAll(async () => {
  node = await startNode({ clock, grantRefusalWindow: "1s" });
});

const ids = (grants) => grants.map(({ grant }) => grant).sort();
const byHolding = (a, b) => `${a.principal} ${a.name}`.localeCompare(`${b.principal} ${b.name}`);
const label = ({ secret, scope, version }) => `${secret} ${scope} ${version}`;

async function allPages(ask, params) {
  const items = [];
  let cursor;
  do {
    const page = await ask("releases", { ...params, limit: 17, cursor });
    items.push(
      ...page.items.map(
        ({ stack, overrode, rule, rules, callers, target, capability, person, people, ...compared }) => compared,
      ),
    );
    cursor = page.next;
  } while (cursor !== undefined);
  return items;
}

/** Asks each question as of `position`, about subjects that change from one position to the next. */
async function compareAt(ask, { events, plain }, position, start) {
  const scanned = naive.scan(
    events.slice(0, position + 1).filter(({ type }, at) => type !== "AuditQueried" || at === position),
  );
  const at = `@${position}`;
  const turn = (list) => list[position % list.length];
  const [secret, principal] = [turn(secrets), principals[Math.floor(position / 3) % 3]];
  const from = start + ((position * 7) % (position - start + 1));
  const to = from + ((position * 13) % (position - from + 1));
  const grant = turn(scanned.grants);
  const credential = turn(scanned.tokens)?.by;

  for (const [subject, whose, names] of [
    [{ secret }, principals, [secret]],
    [{ capability }, principals, [capability]],
    [{ principal }, [principal], [...secrets, capability]],
  ]) {
    const { items, others } = await ask("holders", { ...subject, at });
    expect([items.every(({ since }) => since), others.some(({ since }) => since)]).toEqual([true, false]);
    const got = [...items, ...others].map(({ principal, name, since, disabled, live_run_grants, handed }) => {
      const counts = { handed: handed?.count ?? 0, last: handed?.last_position, unheld: handed?.without_standing ?? 0 };
      return { principal, name, since, disabled, live: ids(live_run_grants), ...counts };
    });
    expect(got.sort(byHolding), `holders ${at}`).toEqual(naive.holders(scanned, whose, names).sort(byHolding));
  }

  const subject = turn([
    {},
    { secret },
    { principal },
    { secret, principal },
    { run: grant?.run },
    { grant: grant?.grant },
    { credential },
  ]);
  const listed = await allPages(ask, { ...subject, from: `@${from}`, to: at });
  expect(listed, `releases ${at}`).toEqual(naive.releases(scanned, subject, from));

  const suspects = {
    secret,
    principal,
    ...(grant && { run: grant.run, grant: grant.grant }),
    ...(credential && { credential }),
  };
  for (const [field, value] of Object.entries(suspects)) {
    const [first, last] = position % 2 === 0 ? [0, position] : [from, to];
    const answer = await ask("exposure", { [field]: value, from: `@${first}`, to: `@${last}`, at });
    const got = {
      received: answer.items
        .map((i) => `${label(i)} x${i.count} ${i.first_position}-${i.last_position} ${i.rotate}`)
        .sort(),
      calls: answer.called[0]?.count ?? 0,
      rotate: answer.rotate.map(label).sort(),
      live: ids(answer.live_run_grants),
      reachable: answer.reachable.map(({ principal, name }) => `${principal} ${name}`).sort(),
    };
    expect(got, `exposure of ${field} ${at}`).toEqual(naive.exposure(scanned, field, value, first, last, plain));
  }
}

describe.each([
  { seed: 1, steps: 220 },
  { seed: 3, steps: 150, padding: segmentEvents - 200 },
])("a random history of seed $seed", (options) => {
  const start = options.padding ?? 0;
  let tenant;
  let events;
  beforeAll(async () => {
    tenant = await randomHistory(node, clock, options);
    events = await tenant.events();
  });

  test("holds every kind of thing that the questions are about", () => {
    const { handovers, grants } = naive.scan(events);
    const kinds = new Set(handovers.map(({ kind }) => kind));
    expect([...kinds].sort()).toEqual(["capability_call", "release", "rule_use"]);
    expect(handovers.length).toBeGreaterThan(30);
    expect(grants.some(({ line, ended }) => line.length > 1 && ended === line[0].ended && ended < events.length)).toBe(
      true,
    );
    expect(
      handovers.some(({ grant, credentials }) => credentials.some((id) => grant?.minters.includes(id) === false)),
    ).toBe(true);
    expect(handovers.some(({ grant }) => grant?.forebears.length > grant?.line.length)).toBe(true);
    expect(events.some(({ data }) => data.same_as?.length > 0)).toBe(true);
    expect(events.some((event, at) => event.at < events[at - 1]?.at)).toBe(true);
  });

  test("holders, releases and exposure equal a naive scan at every position", async () => {
    const index = indexOf(events);
    const ask = (question, params) =>
      ({ holders, releases, exposure })[question](index, params, Date.parse("2030-01-01"));
    for (let position = start; position < events.length; position++) {
      await compareAt(ask, { ...tenant, events }, position, start);
      // The node shares this thread, and would otherwise find its connections timed out.
      await setImmediate();
    }
    index.close();
  }, 240_000);

  test("the node's own index gives the same answers", async () => {
    const ask = (question, params) => tenant.client.call(`audit/${question}`, params);
    for (let position = events.length - 1; position > start; position -= 97)
      await compareAt(ask, { ...tenant, events }, position, start);
  });

  test("as of a time is the prefix before the first event stamped later", async () => {
    const index = indexOf(events);
    for (const { at } of events.slice(start)) {
      const later = events.findIndex((event) => event.at > at);
      expect(holders(index, { principal: principals[0], at }).position).toBe((later < 0 ? events.length : later) - 1);
    }
    index.close();
  });
});
