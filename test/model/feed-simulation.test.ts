import { expect, test } from "vitest";
import { tooRare } from "./simulator/outcomes.js";
import { series } from "./simulator/series.js";
import { simulate } from "./simulator/simulate.js";

// The episodes have three nodes, one and two.
test("feeds deliver and witnesses cosign, through crashes, outages and jumps of the clock", async () => {
  const outcomes = await simulate(series.withFeeds);
  expect([outcomes["steps with feeds"], tooRare(outcomes)]).toEqual([series.withFeeds.steps, []]);
}, 600_000);

test("a seed with feeds always gives the same run", async () => {
  const run = { seed: 3, steps: 200, feeds: true };
  expect(await simulate(run)).toEqual(await simulate(run));
}, 600_000);

test("a run in which no answer is lost, or no feed stalls, fails", () => {
  const rare = tooRare({ "steps with feeds": series.withFeeds.steps, "post 200": 1000, "checkpoint cosigned": 1000 });
  expect(rare).toEqual(expect.arrayContaining(["post unanswered", "stored FeedStalled"]));
});
