import { beforeAll, describe, expect, test } from "vitest";
import { Layer } from "../../src/projections/layer.js";
import { applyEvent, tablesOver } from "../../src/projections/state.js";
import { CredentialLaw } from "./credential-law.js";
import { checkExposure } from "./exposure-law.js";
import { law } from "./law.js";
import { Laws } from "./laws.js";
import { Provenance } from "./provenance.js";
import { checkReplay } from "./replay-law.js";
import { Episode, seedsPerRound } from "./simulator/episode.js";

let history;
/** Each opening, with the events that led to it. */
let releases;

/** The rarest case that these tests need: a stack credential whose only part is to have minted the parent. */
const hasOwnAncestor = ({ mint, fetch, ancestors: [parent, ...above] }) =>
  parent?.actor.kind === "stack" && [mint, fetch, ...above].every((one) => one?.actor.id !== parent.actor.id);

beforeAll(async () => {
  for (let seed = 78; !releases?.some(hasOwnAncestor); seed += seedsPerRound) {
    const episode = new Episode(seed, () => {});
    await episode.run(1500);
    history = episode.referee.events;
    const provenance = new Provenance();
    for (const event of history) provenance.observe(event);
    releases = history.filter(({ type }) => type === "SandboxOpened").map((use) => ({ use, ...provenance.of(use) }));
  }
}, 600_000);

function check(events, laws = new Laws()) {
  for (const event of events) laws.observe(event);
}

const first = (type) => history.find((event) => event.type === type);
const changed = (event, data) => ({ ...event, data: { ...event.data, ...data } });
/** The history up to an event, with these in its place. */
const instead = (event, ...events) => [...history.slice(0, event.position), ...events];
const replaced = (event, other) => history.with(event.position, other);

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
    [
      "a file's secret",
      { sandboxes: [{ name: "one", env: [], files: [{ path: "a", secret: "OTHER" }], capabilities: [] }] },
    ],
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

  test.each([
    ["no rule decided", { file: undefined }],
    ["the rule that decided says no such thing", { file: "50/read.txcl" }],
  ])("a charge past the budget breaks it where _grant ran and %s", (_, ruling) => {
    const ruled = ({ data }) => data.verdict === "allow" && data.rules;
    const request = history.find((event, at) => ruled(event) && history[at + 1].data.spent === 1);
    const mint = history.find(({ data }) => data.grant === request.data.grant);
    const { checks, rules } = request.data;
    const spent = changed(request, { checks: { ...checks, budget: false }, rules: { ...rules, ...ruling } });
    const events = instead(request, spent, history[request.position + 1]).with(
      mint.position,
      changed(mint, { budget: 0 }),
    );
    expect(() => check(events)).toThrow(law.conserved);
  });

  test("a child with more than its parent has left breaks it", () => {
    const child = first("RunGrantNarrowed");
    expect(() => check(instead(child, changed(child, { budget: 1001 })))).toThrow(law.conserved);
  });
});

describe(law.bounded, () => {
  const issueOf = ({ actor }) =>
    history.find(({ type, data }) => type === "CredentialIssued" && data.credential === actor.id);
  /** A release in which a credential of this role had this part, and no other. */
  function releaseBy(part, role) {
    const found = releases.find(({ mint, fetch, ancestors }) => {
      const cause = { mint, fetch, ancestor: ancestors[0] }[part];
      return (
        cause?.actor.kind === role &&
        [mint, fetch, ...ancestors].filter((one) => one?.actor.id === cause.actor.id).length === 1
      );
    });
    return { use: found.use, issue: issueOf(part === "ancestor" ? found.ancestors[0] : found[part]) };
  }
  const parts = [
    ["mint", "stack"],
    ["mint", "runner"],
    ["fetch", "stack"],
    ["ancestor", "stack"],
  ];

  test.each(parts)("a release after the %s's %s credential was revoked breaks it", (part, role) => {
    const { use, issue } = releaseBy(part, role);
    const events = instead(use, { ...issue, type: "CredentialRevoked" }, use);
    expect(() => check(events, new CredentialLaw())).toThrow(law.bounded);
  });

  test.each(parts)("a release as the %s's %s credential expires breaks it", (part, role) => {
    const { use, issue } = releaseBy(part, role);
    expect(() => check(replaced(issue, changed(issue, { expires_at: use.at })))).toThrow(law.bounded);
  });

  test.each([
    ["fetch", "stack", { stack: "web/other" }],
    ["fetch", "stack", { role: "auditor" }],
    ["mint", "stack", { stack: "other" }],
    ["mint", "runner", { principal: "service:other" }],
    ["mint", "runner", { allow: ["other"] }],
  ])("a release whose %s's %s credential has the terms %j breaks it", (part, role, terms) => {
    const { issue } = releaseBy(part, role);
    expect(() => check(replaced(issue, changed(issue, terms)))).toThrow(law.bounded);
  });
});

describe(law.exposed, () => {
  const someoneElse = { kind: "admin", id: "tok_00000000000000000000000000" };
  const byAnother = (event) => replaced(event, { ...event, actor: someoneElse });
  const alone = (cause, others) => cause && others.every((other) => other?.actor.id !== cause.actor.id);

  test.each([
    ["the token's fetcher", ({ fetch, mint, ancestors }) => alone(fetch, [mint, ...ancestors]) && byAnother(fetch)],
    [
      "the minting credential",
      ({ fetch, mint, ancestors }) =>
        mint.actor.kind === "runner" && alone(mint, [fetch, ...ancestors]) && byAnother(mint),
    ],
    ["the minting rule", ({ mint }) => mint.actor.kind === "rule" && byAnother(mint)],
    ["the grant's parent", ({ mint }) => mint.data.parent && replaced(mint, changed(mint, { parent: undefined }))],
    ["the run", ({ mint }) => replaced(mint, changed(mint, { run: "other" }))],
    ["the principal", ({ mint }) => replaced(mint, changed(mint, { principal: "service:other" }))],
    ["one release", ({ use }) => replaced(use, changed(use, { released: [] }))],
  ])("an audit that loses %s breaks it", (_, losing) => {
    const audited = losing(releases.find(losing));
    expect(() => checkExposure(history, audited)).toThrow(law.exposed);
  });
});

describe(law.decided, () => {
  test("a grant that its mint would not give breaks it", async () => {
    const mint = first("RunGrantMinted");
    const events = instead(mint, changed(mint, { expires_at: "2100-01-01T00:00:00.000Z" }));
    await expect(checkReplay(events, async () => undefined)).rejects.toThrow(law.decided);
  });

  test("evidence that is lost breaks it", async () => {
    await expect(checkReplay(history, async () => undefined)).rejects.toThrow("out of reach");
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
