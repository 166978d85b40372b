import { beforeAll, describe, expect, test } from "vitest";
import { Layer } from "../../src/projections/layer.js";
import { applyEvent, tablesOver } from "../../src/projections/state.js";
import { Laws, law } from "./laws.js";
import { Episode } from "./simulator/episode.js";

let history;

beforeAll(async () => {
  const episode = new Episode(7, () => {});
  await episode.run(1000);
  history = episode.referee.events;
});

function check(events) {
  const laws = new Laws();
  for (const event of events) laws.observe(event);
}

const first = (type) => history.find((event) => event.type === type);
const changed = (event, data) => ({ ...event, data: { ...event.data, ...data } });
/** The history up to an event, with these in its place. */
const instead = (event, ...events) => [...history.slice(0, event.position), ...events];

test("a simulated history keeps every law", () => {
  expect(() => check(history)).not.toThrow();
});

describe(law.durable, () => {
  test("values that are handed over before their event is stored break it", () => {
    const { rid, position } = first("SandboxOpened");
    expect(() => new Laws().handedOver(rid, history.slice(0, position + 1))).not.toThrow();
    expect(() => new Laws().handedOver(rid, history.slice(0, position))).toThrow(law.durable);
  });
});

describe(law.narrower, () => {
  test.each([
    ["another secret", { sandboxes: [{ name: "one", env: [{ variable: "A", secret: "OTHER" }], capabilities: [] }] }],
    ["another capability", { sandboxes: [{ name: "one", env: [], capabilities: ["other.call"] }] }],
    ["a later expiry", { expires_at: "2100-01-01T00:00:00.000Z" }],
  ])("a child with %s breaks it", (_, data) => {
    const child = first("RunGrantNarrowed");
    expect(() => check(instead(child, changed(child, data)))).toThrow(law.narrower);
  });

  test("a fifth level breaks it", () => {
    const child = first("RunGrantNarrowed");
    const parentAt = (level) => (level === 0 ? child.data.parent : `rgr_${level - 1}`);
    const line = [0, 1, 2, 3, 4].map((level) =>
      changed(child, { grant: `rgr_${level}`, run: `level-${level}`, parent: parentAt(level), budget: 1 }),
    );
    expect(() => check(instead(child, ...line))).toThrow(law.narrower);
  });
});

describe(law.ended, () => {
  test.each(["RunGrantClosed", "RunGrantRevoked", "RunGrantExpired"])("a release after %s breaks it", (type) => {
    const release = first("SandboxOpened");
    expect(() => check(instead(release, { ...release, type }, release))).toThrow(law.ended);
  });

  test("a release after the grant's time breaks it, with no event to say so", () => {
    const release = first("SandboxOpened");
    expect(() => check(instead(release, { ...release, at: "2100-01-01T00:00:00.000Z" }))).toThrow(law.ended);
  });
});

describe(law.conserved, () => {
  test("a request that is charged twice breaks it", () => {
    const charge = first("BudgetCharged");
    const again = changed(charge, { spent: charge.data.spent + 1 });
    expect(() => check(instead(charge, charge, again))).toThrow(law.conserved);
  });

  test("a release that is not charged breaks it", () => {
    expect(() => check(history.filter(({ type }) => type !== "BudgetCharged"))).toThrow(law.conserved);
  });

  test("a child with more than its parent has left breaks it", () => {
    const child = first("RunGrantNarrowed");
    expect(() => check(instead(child, changed(child, { budget: 1001 })))).toThrow(law.conserved);
  });
});

describe(law.replayed, () => {
  test("a state that missed one event breaks it", () => {
    const stateOf = (events) => {
      const tables = tablesOver(() => new Layer());
      for (const event of events) applyEvent(tables, event);
      return tables;
    };
    expect(() => new Laws().rebuilt(history, [stateOf(history)])).not.toThrow();
    const missed = stateOf(history.toSpliced(first("BudgetCharged").position, 1));
    expect(() => new Laws().rebuilt(history, [missed])).toThrow(law.replayed);
  });
});

describe(law.once, () => {
  test.each(["ControlAuthorized", "ControlEnded"])("a second %s breaks it", (type) => {
    const event = first(type);
    expect(() => check(instead(event, event, event))).toThrow(law.once);
  });
});
