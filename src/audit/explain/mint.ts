import { reviewMint } from "../../commands/grants/mint-checks.js";
import type { LedgerEvent } from "../../events/index.js";
import { mintRequestOf } from "../replay/replayers.js";
import { who } from "../story/line.js";
import { type ReviewedMint, wordMintCheck } from "./mint-checks.js";
import { askerOf, fixesIn, type Past } from "./past.js";
import { stateBefore } from "./past-state.js";
import type { Explanation } from "./shapes.js";

type Outcome = ReviewedMint["outcome"];

function outcomeOf(outcome: Outcome, events: readonly LedgerEvent[]): string[] {
  if (outcome.type === "MintRefused") return ["No grant was minted, and nothing was charged."];
  const { grant, generation, budget, expires_at, parent } = outcome.data;
  return [
    `Minted ${grant}: generation ${generation}, budget ${budget}, until ${expires_at}.`,
    ...(parent === undefined ? [] : [`The parent was charged ${budget}.`]),
    ...events.flatMap(({ type, data }) => (type === "RunGrantClosed" ? `It superseded ${data.grant}.` : [])),
  ];
}

/** A refusal names only the first check that failed. This shows every one, so that all can be put right at once. */
export async function explainMint(past: Past, outcome: Outcome, events: readonly LedgerEvent[]): Promise<Explanation> {
  const { data, actor, position, at } = outcome;
  const review = await stateBefore(past)((state) => reviewMint(state, askerOf(outcome, events), mintRequestOf(data)));
  const worded = await Promise.all(review.checks.map((check) => wordMintCheck(check, { past, outcome, review })));
  const checks = worded.filter((check) => check !== undefined);
  const { principal, run } = data;
  const wanted = `a run grant for ${principal} (run ${run}) to open ${data.allow.join(", ")}`;
  const common = {
    kind: "mint",
    position,
    at,
    principal,
    run,
    checks,
    requests: [],
    outcome: outcomeOf(outcome, events),
  };
  if (outcome.type !== "MintRefused") {
    return {
      ...common,
      summary: `${who(actor)} minted ${wanted}.`,
      verdict: "allow",
      grant: outcome.data.grant,
      fixes: [],
    };
  }
  const reason = outcome.data.code;
  const why = checks.find((check) => !check.passed)?.detail ?? reason;
  const fixes = fixesIn(checks);
  return { ...common, summary: `${who(actor)} could not mint ${wanted}: ${why}.`, verdict: "refuse", reason, fixes };
}
