import { wantedWithApprovals } from "./approval-outcomes.js";
import { wantedWithFeeds } from "./feeds/outcomes.js";
import { wantedWithLeases } from "./lease-outcomes.js";
import { stepsToMeetAll } from "./outcomes.js";

/** For each kind of episode, the run that its suite and its mutants share. It is long enough to meet each rare case. */
export const series = {
  byHand: { seed: 1, steps: stepsToMeetAll },
  withFiles: { seed: 7, steps: stepsToMeetAll },
  withApprovals: { seed: 13, steps: wantedWithApprovals.steps },
  withLeases: { seed: 16, steps: wantedWithLeases.steps },
  withFeeds: { seed: 1, steps: wantedWithFeeds.steps, feeds: true },
};
