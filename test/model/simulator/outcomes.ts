/** Each of these must come up at least this often in 1,000 steps, or the run proved little. */
const perThousandMin = {
  "open released": 40,
  "call called": 5,
  "delegate/mint ok": 20,
  "delegate/narrow ok": 10,
  "watcher/authorize applying": 2,
};

/** The successes that a run of this length had too few of. */
export function tooRare(outcomes, steps) {
  const least = (outcome) => Math.floor((perThousandMin[outcome] * steps) / 1000);
  return Object.keys(perThousandMin).filter((outcome) => (outcomes[outcome] ?? 0) < least(outcome));
}
