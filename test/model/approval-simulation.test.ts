import { expect, test } from "vitest";
import { tooRare } from "./simulator/outcomes.js";
import { series } from "./simulator/series.js";
import { simulate } from "./simulator/simulate.js";

const { steps } = series.withApprovals;

// The three episodes of this series have approvals, on two, three and one nodes.
test("what waits for people goes as the model says, through edits, lapsed votes, races and crashes", async () => {
  const outcomes = await simulate(series.withApprovals);
  expect([outcomes["steps with approvals"], tooRare(outcomes)]).toEqual([steps, []]);
}, 600_000);

test("a run in which every request only waits fails", () => {
  const waiting = { "steps with approvals": 1000, "delegate/mint approval_required": 1000 };
  expect(tooRare(waiting)).toContain("approval used mint");
});
