import { Replay } from "../../src/audit/replay/replay.js";
import { walk } from "../../src/audit/replay/walk.js";
import { law, uphold } from "./law.js";

/** Decides a history again, as `txco audit replay` does. `evidence` unseals what a decision's rules read. */
export async function checkReplay(events, evidence) {
  const replay = new Replay();
  let size = 0;
  for await (size of walk({ pages: [events], evidence }, replay));
  const { matched, mismatches, unverified } = replay.report(size);
  const doubts = [...mismatches, ...unverified.filter(({ problem }) => !problem.includes("past its retention"))].slice(
    0,
    3,
  );
  uphold(law.decided, doubts.length === 0, doubts);
  return matched;
}
