import { expect, test } from "vitest";
import { stepsToMeetAll, tooRare } from "./simulator/outcomes.js";
import { simulate } from "./simulator/simulate.js";

// Six episodes in a row have one, two and three nodes, each with and without a _grant stack.
test("the product answers as the model does, through conflicts, outages, crashes and clock jumps", async () => {
  expect(tooRare(await simulate({ seed: 1, steps: stepsToMeetAll }), stepsToMeetAll)).toEqual([]);
}, 600_000);

test("a seed always gives the same run", async () => {
  expect(await simulate({ seed: 2, steps: 600 })).toEqual(await simulate({ seed: 2, steps: 600 }));
});

test("a run of pure refusals fails", () => {
  expect(tooRare({ "open budget": 1000 }, 1000)).toContain("open released");
});

test("a long run that never meets a case of authority fails", () => {
  expect(tooRare({}, stepsToMeetAll)).toContain("revoked while queued admin");
});
