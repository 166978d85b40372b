import { expect, test } from "vitest";
import { tooRare } from "./simulator/outcomes.js";
import { simulate, stepsPerEpisode } from "./simulator/simulate.js";

const expected = {
  open: "released exists standing pull budget expired closed revoked superseded clock_skew tenant_suspended",
  call: "called allowlist budget",
  "delegate/mint": "ok no_sandbox exceeds_standing user_disabled not_owner stale_generation",
  "delegate/narrow": "ok exceeds_parent parent_not_live not_owner",
  "agent/control": "pending not_controller bad_capability replayed",
  "watcher/authorize": "applying target_reserved",
  append: "conflict rejected lost late unacknowledged",
  outage: "committed uncommitted",
  clock: "forward back",
  crash: "warm cold",
};

// Six episodes in a row have one, two and three nodes, each with and without a _grant stack.
test("the product answers as the model does, through conflicts, outages, crashes and clock jumps", async () => {
  const steps = 6 * stepsPerEpisode;
  const outcomes = await simulate({ seed: 1, steps });
  expect(tooRare(outcomes, steps)).toEqual([]);
  const wanted = Object.entries(expected).flatMap(([kind, ends]) => ends.split(" ").map((end) => `${kind} ${end}`));
  expect(wanted.filter((outcome) => !outcomes[outcome])).toEqual([]);
}, 600_000);

test("a seed always gives the same run", async () => {
  expect(await simulate({ seed: 2, steps: 600 })).toEqual(await simulate({ seed: 2, steps: 600 }));
});

test("a run of pure refusals fails", () => {
  expect(tooRare({ "open budget": 1000 }, 1000)).toContain("open released");
});
