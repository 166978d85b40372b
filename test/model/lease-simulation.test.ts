import { expect, test } from "vitest";
import { tooRare } from "./simulator/outcomes.js";
import { series } from "./simulator/series.js";
import { simulate } from "./simulator/simulate.js";

const { steps } = series.withLeases;

// The first episode has two nodes and rules, and the second has three nodes and access files.
test("leases are made as the model allows and end with their grants, through crashes and a failing database", async () => {
  const outcomes = await simulate(series.withLeases);
  expect([outcomes["steps with leases"], tooRare(outcomes)]).toEqual([steps, []]);
}, 600_000);

test("a seed with leases always gives the same run", async () => {
  expect(await simulate({ seed: 18, steps: 500 })).toEqual(await simulate({ seed: 18, steps: 500 }));
}, 600_000);

test("a run in which no lease is made, or none destroyed, fails", () => {
  expect(tooRare({ "steps with leases": 1000, "lease refused pull": 1000 })).toContain("lease issued");
  expect(tooRare({ "steps with leases": 1000, "lease issued": 1000 })).toContain("lease destroyed");
});
