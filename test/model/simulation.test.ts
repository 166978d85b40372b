import { expect, test } from "vitest";
import { stepsToMeetAll, tooRare } from "./simulator/outcomes.js";
import { series } from "./simulator/series.js";
import { simulate } from "./simulator/simulate.js";

// Six episodes in a row have one, two and three nodes, each with and without a _grant stack.
test("the product answers as the model does, through conflicts, outages, crashes and clock jumps", async () => {
  expect(tooRare(await simulate(series.byHand))).toEqual([]);
}, 600_000);

test.each([2, 8])("the seed %i always gives the same run", async (seed) => {
  expect(await simulate({ seed, steps: 600 })).toEqual(await simulate({ seed, steps: 600 }));
});

test("a run of pure refusals fails", () => {
  expect(tooRare({ "steps by hand": 1000, "open budget": 1000 })).toContain("open released");
  expect(tooRare({ "steps with files": 1000, "open released": 1000 })).toContain("released to person");
});

test("a long run that never meets a case of authority fails", () => {
  expect(tooRare({ "steps by hand": stepsToMeetAll })).toContain("revoked while queued admin");
});
