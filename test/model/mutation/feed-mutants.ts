import { caughtBy, mutant } from "./mutant.js";

const [batches, delivery, sender] = ["batches", "delivery", "sender"].map((name) => `src/features/feeds/${name}.ts`);

export const feedMutants = caughtBy("test/model/feed-simulation.test.ts", "feed", [
  mutant("a cursor waits for the answer", delivery, "sendingTo: batch.next", "position: batch.next"),
  mutant("a batch is tried again as it was", batches, "sendingTo ?? end", "end"),
  mutant("a feed that has sent all records that", sender, " || isUnrecorded", ""),
  mutant("a witness checks the proof", "src/witness/witness.ts", "!extendsLatest(submission, latest)"),
]);
