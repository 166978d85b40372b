import { expect, test } from "vitest";
import { stepsToMeetAll, tooRare } from "./simulator/outcomes.js";
import { series } from "./simulator/series.js";
import { simulate } from "./simulator/simulate.js";

// The six episodes of this series declare their access in files.
test("people and workloads get what the model gives them, through edits, drift, offboarding and crashes", async () => {
  const outcomes = await simulate(series.withFiles);
  expect([outcomes["steps with files"], tooRare(outcomes)]).toEqual([stepsToMeetAll, []]);
}, 600_000);
