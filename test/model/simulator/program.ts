import { Command, InvalidArgumentError } from "commander";
import { tooRare } from "./outcomes.js";
import { simulate } from "./simulate.js";

const stepsPerProgressLine = 50_000;

function wholeNumber(text: string) {
  if (!/^\d{1,15}$/.test(text)) throw new InvalidArgumentError("It must be a whole number, such as 100000.");
  return Number(text);
}

const { seed, steps, feeds } = new Command("npm run simulate --")
  .description("Drive the ledger with random commands and faults, and compare every answer with the model.")
  .option("--seed <N>", "the first episode's seed", wholeNumber, 1)
  .option("--steps <N>", "how many commands to run", wholeNumber, 100_000)
  .option("--feeds", "run episodes of feeds and witnesses instead")
  .parse()
  .opts();

function progress(done: number) {
  if (done % stepsPerProgressLine === 0) console.error(`${done} steps, ${process.memoryUsage.rss() >> 20} MiB`);
}

try {
  const outcomes = await simulate({ seed, steps, feeds, progress });
  for (const outcome of Object.keys(outcomes).sort())
    console.log(`${String(outcomes[outcome]).padStart(9)}  ${outcome}`);
  const rare = tooRare(outcomes);
  if (rare.length > 0) throw new Error(`The run proves little, since it had too few of: ${rare.join(", ")}`);
  console.log(`${feeds ? "Every" : "The model agreed and every"} law held for ${steps} steps from seed ${seed}.`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
