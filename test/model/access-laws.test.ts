import { beforeAll, describe, expect, test } from "vitest";
import { applyEvent } from "../../src/projections/state.js";
import { AdmissionLaw } from "./admission-law.js";
import { checkApplies } from "./apply-law.js";
import { checkExposure } from "./exposure-law.js";
import { law } from "./law.js";
import { checkPlan } from "./plan-law.js";
import { Provenance } from "./provenance.js";
import { Episode } from "./simulator/episode.js";

let history;
/** An opening under a person's grant, and that grant's mint. */
let release;

beforeAll(async () => {
  for (let seed = 7; !history?.some(({ data }) => data.staging); seed++) {
    const episode = new Episode(seed, () => {});
    await episode.run(600);
    history = episode.referee.events;
  }
  const provenance = new Provenance();
  for (const event of history) provenance.observe(event);
  release = history
    .filter(({ type, data }) => type === "SandboxOpened" && data.released.length > 0)
    .map((use) => ({ use, ...provenance.of(use) }))
    .find(({ mint }) => mint.actor.person && !mint.data.entry.includes("operator"));
}, 600_000);

/** Checks the history as far as the release, with these events just before it. */
function releaseAfter(...events) {
  const admission = new AdmissionLaw();
  for (const event of [...history.slice(0, release.use.position), ...events, release.use]) admission.observe(event);
}

test(`a release after its stack and roles are gone breaks "${law.admitted}"`, () => {
  expect(() => releaseAfter()).not.toThrow();
  const removed = ["web", "web/canary", "jobs", "_sys/tenant"];
  expect(() => releaseAfter({ type: "StacksActivated", data: { stacks: [], removed } })).toThrow(law.admitted);
});

test(`a release after its person was disabled breaks "${law.offboarded}"`, () => {
  const { person } = release.mint.actor;
  expect(() => releaseAfter({ type: "PersonDisabled", data: { person } })).toThrow(law.offboarded);
});

test(`an audit that loses the person breaks "${law.exposed}"`, () => {
  const { person } = release.mint.actor;
  const renamed = (event) => JSON.parse(JSON.stringify(event).replaceAll(`"person":"${person}"`, '"person":"other"'));
  const audited = history.map((event) => (event.type.startsWith("Person") ? event : renamed(event)));
  expect(() => checkExposure(history, audited)).toThrow(law.exposed);
});

describe(law.atomic, () => {
  test.each([
    ["takes a staged event at once", (event) => ({ ...event, data: { ...event.data, staged: undefined } })],
    [
      "activates stacks without what was staged",
      (event) => ({ ...event, data: { ...event.data, staging: undefined } }),
    ],
  ])("a fold that %s breaks it", (_how, misread) => {
    const fold = (tables, event) =>
      applyEvent(tables, event.data.staged || event.data.staging ? misread(event) : event);
    expect(() => checkApplies(history, fold)).toThrow(law.atomic);
  });
});

describe(law.planned, () => {
  const reach = (...lines) => ({ lines: new Set(lines), members: new Map(), unstored: [] });
  const gain = { action: "gain", who: "ana", principal: "service:a", secrets: ["ALPHA"], capabilities: [] };
  const [without, having] = [reach(), reach("ana|service:a|secret:ALPHA")];

  test("a gain that is left out breaks it, and so does one that is made up", () => {
    expect(() => checkPlan({ changes: [gain] }, without, having)).not.toThrow();
    expect(() => checkPlan({ changes: [] }, without, having)).toThrow(law.planned);
    expect(() => checkPlan({ changes: [gain] }, having, having)).toThrow(law.planned);
  });
});
