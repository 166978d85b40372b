import { Episode } from "./episode.js";
import { FeedEpisode } from "./feeds/episode.js";

/** A new ledger begins after this many commands, which keeps memory flat and a failure quick to reproduce. */
const stepsPerEpisode = 2500;
const stepsPerFeedEpisode = 500;

/** Runs episodes with the seeds `seed`, `seed + 1` and so on, and answers how often each outcome came up. */
export async function simulate({ seed, steps, feeds = false, progress = (_done) => {} }) {
  const outcomes = {};
  const count = (outcome, times = 1) => {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + times;
  };
  for (let done = 0, next = seed; done < steps; next++) {
    const length = Math.min(feeds ? stepsPerFeedEpisode : stepsPerEpisode, steps - done);
    const episode = feeds ? new FeedEpisode(next, count) : new Episode(next, count);
    try {
      await episode.run(length);
    } catch (error) {
      const again = `npm run simulate -- --seed ${next} --steps ${length}${feeds ? " --feeds" : ""}`;
      throw new Error(`After ${episode.steps} steps: ${error.stack}\nReproduce it with: ${again}`, { cause: error });
    }
    done += length;
    progress(done);
  }
  return outcomes;
}
