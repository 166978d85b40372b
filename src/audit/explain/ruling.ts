import type { RefusalReason, Ruling } from "../../events/grants/requests.js";
import type { EventData } from "../../events/index.js";
import { grantStackName } from "../../events/names.js";
import { erasureOf } from "../../projections/retention.js";
import { whyErased } from "../replay/missing-evidence.js";
import { causeOf, type Past, stackThen, txco } from "./past.js";
import type { Fix, RulesExplained } from "./shapes.js";

type Request = EventData<"RequestDecided">;

/** What the rules did, and what to do about it. Only a rule's own refusal or fault has a file to edit. */
const refusals: Partial<Record<RefusalReason, { readonly did: string; readonly advice?: string }>> = {
  rule: { did: "refused it" },
  held: { did: "held it for approval", advice: "Get the approval that the rule asks for, then try again." },
  rule_error: { did: "failed, which refuses" },
  rule_malformed: { did: "wrote a @grant.res.allow that is neither true nor false, which refuses" },
  rule_timeout: {
    did: "ran out of time, which refuses",
    advice: "Check the services that _grant calls and try again, or raise --grant-decide-timeout on txco serve.",
  },
  rule_admission: {
    did: "could not start, since too many runs were waiting on ops",
    advice: "Try again, with fewer requests at once. If it goes on, check the services that _grant calls.",
  },
};

export function isRulesRefusal(reason: RefusalReason): boolean {
  return reason in refusals;
}

function detailOf({ reason, proposal, rules }: Request, rule: string | undefined): string {
  const refusal = reason && refusals[reason];
  if (refusal) return `${rule ?? "the rules"} ${refusal.did}`;
  const asked = rules?.approval && `asked for the approval ${rules.approval.join(", ")}`;
  if (asked && proposal === "allow") return `${rule ?? "the rules"} ${asked}`;
  if (rule === undefined) return "no rule gave a verdict, so the proposal stood";
  if (proposal === "allow") return `${rule} allowed it`;
  return `${rule} allowed it, overriding the failed ${proposal} check${asked ? `, and the rules ${asked}` : ""}`;
}

export async function explainRuling(past: Past, request: Request, ruling: Ruling): Promise<RulesExplained> {
  const { version, stack = grantStackName, file, note } = ruling;
  const { event, paths, read } = await stackThen(past, stack);
  const rule = file && `${stack}/${file}`;
  const text = file && paths.includes(file) ? read(file) : undefined;
  const applied = event && causeOf(event);
  const evidence_erased = erasureOf(past.today, ruling.evidence);
  const gone = evidence_erased ? `; the decision is unverifiable, since ${whyErased(evidence_erased)}` : "";
  return { version, detail: detailOf(request, rule) + gone, rule, text, note, applied, evidence_erased };
}

/** Empty unless it was the rules that refused. */
export function rulingFixes(past: Past, { reason }: Request, rule = `the ${grantStackName} stack`): Fix[] {
  const refusal = reason && refusals[reason];
  if (!refusal) return [];
  if (refusal.advice !== undefined) return [{ text: refusal.advice }];
  const edit = reason === "rule" ? `Meet the rule's condition. If the rule is wrong, edit ${rule}` : `Repair ${rule}`;
  const command = `${txco(past, "audit backtest")} && ${txco(past, "apply")}`;
  return [{ text: `${edit}, then try it on history and apply it, in your folder of stacks.`, command }];
}
