import { retainedUpTo } from "../../../commands/retention.js";
import { type RetainedKind, retainedKind } from "../../../events/retention.js";
import type { RetainedValue } from "../../../projections/retention.js";
import type { State } from "../../../projections/state.js";
import { pacing } from "../../../runtime/pace.js";
import { retentionInWords } from "../../../stacks/access/retention.js";
import type { Draft } from "../draft.js";
import type { PlannedChange } from "./shapes.js";

const countedMax = 1_000_000;
const valuesPerPage = 1000;

const nouns: Record<RetainedKind, string> = {
  messages: "message bodies",
  notebooks: "the data of notebook entries",
  evidence: "the evidence of decisions",
};

function periodInWords(seconds: number | undefined): string {
  return seconds === undefined ? "for ever" : `for ${retentionInWords(seconds)}`;
}

/** These hold no count, so that a plan's digest does not change as values age. */
export function retentionChanges({ before, after }: Draft): PlannedChange[] {
  return retainedKind.options.flatMap((name) => {
    const [was, is] = [before.access.retention[name], after.access.retention[name]];
    const text = `${nouns[name]} will be kept ${periodInWords(is)} (was: ${periodInWords(was)})`;
    return was === is ? [] : { action: "set_retention", name, text };
  });
}

async function countUpTo(state: State, kind: RetainedKind, cutoff: number): Promise<string> {
  const pace = pacing();
  let last: RetainedValue | undefined;
  for (let count = 0; count < countedMax; count += valuesPerPage) {
    const page = retainedUpTo(state, kind, cutoff, valuesPerPage, last);
    if (page.length < valuesPerPage) return (count + page.length).toLocaleString("en");
    last = page.at(-1);
    await pace();
  }
  return `at least ${countedMax.toLocaleString("en")}`;
}

/** How much each retention that a draft shortens would erase at once. */
export async function erasureWarnings(state: State, { before, after }: Draft, now: number): Promise<string[]> {
  const warnings: string[] = [];
  for (const kind of retainedKind.options) {
    const [was = Infinity, is = Infinity] = [before.access.retention[kind], after.access.retention[kind]];
    if (is >= was) continue;
    const count = await countUpTo(state, kind, now - is * 1000);
    if (count === "0") continue;
    warnings.push(`this erases ${nouns[kind]} older than ${retentionInWords(is)}, ${count} now, and cannot be undone`);
  }
  return warnings;
}
