import { Episode } from "./episode.js";

/** A new ledger begins after this many commands, which keeps memory flat and a failure quick to reproduce. */
const stepsPerEpisode = 2500;

/** Runs episodes with the seeds `seed`, `seed + 1` and so on, and answers how often each outcome came up. */
export async function simulate({ seed, steps, progress = (_done) => {} }) {
  const outcomes = {};
  const count = (outcome, times = 1) => {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + times;
  };
  for (let done = 0, next = seed; done < steps; next++) {
    const length = Math.min(stepsPerEpisode, steps - done);
    const episode = new Episode(next, count);
    try {
      await episode.run(length);
    } catch (error) {
      const again = `npm run simulate -- --seed ${next} --steps ${length}`;
      throw new Error(`After ${episode.steps} steps: ${error.stack}\nReproduce it with: ${again}`, { cause: error });
    }
    done += length;
    progress(done);
  }
  return outcomes;
}
