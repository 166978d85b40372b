import { isoTime } from "../../commands/decision.js";
import { hardChecks } from "../../commands/grants/grant-use.js";
import { requestChecks } from "../../commands/grants/request.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { RefusalReason } from "../../events/grants/requests.js";
import type { LedgerEvent } from "../../events/index.js";
import type { Lease } from "../../projections/leases.js";
import { inputsWith } from "../replay/redecide.js";
import { useOf } from "../replay/replayers.js";
import { secretLabel, work } from "../story/line.js";
import { handedInWords, reasonInWords, targetInWords } from "../story/requests.js";
import { type PastUse, wordHardCheck } from "./hard-checks.js";
import { askerOf, failed, fixesIn, type Past } from "./past.js";
import { stateBefore } from "./past-state.js";
import { wordRequestChecks } from "./request-checks.js";
import { explainRuling, isRulesRefusal, rulingFixes } from "./ruling.js";
import type { Check, Explanation, Fix, RequestExplained } from "./shapes.js";

type Outcome = PastUse["outcome"];
type AskThen = ReturnType<typeof stateBefore>;

async function explainRequests(
  { past, outcome, grant, mint }: PastUse,
  events: readonly LedgerEvent[],
  then: AskThen,
): Promise<RequestExplained[]> {
  const use = useOf(outcome);
  const context = {
    ...askerOf(outcome, events),
    grant,
    presentation: use.presentation,
    inputs: inputsWith(catalogueOf, () => undefined),
  };
  const requests = await then((state) => use.requests({ ...context, state }));
  const explained: RequestExplained[] = [];
  let { spent, last } = await past.spending(grant.id);
  for (const [index, event] of events.entries()) {
    if (event.type !== "RequestDecided") continue;
    const { kind, name, sandbox, env, file, proposal, verdict, reason } = event.data;
    // Only a forged record lists a request that its use did not make.
    const request = requests[explained.length] ?? { kind, name, exists: false, charged: true };
    const results = await then((state) => requestChecks(state, grant, request, spent));
    const checks = await wordRequestChecks({ past, mint, request, checks: results, reason, spent, lastSpend: last });
    const rules = event.data.rules && (await explainRuling(past, event.data, event.data.rules));
    const next = events[index + 1];
    const charged = next?.type === "BudgetCharged" ? next : undefined;
    const charge = charged && { position: charged.position, spent: charged.data.spent, budget: grant.budget };
    if (charged) [spent, last] = [spent + 1, charged];
    explained.push({
      position: event.position,
      kind,
      name,
      sandbox,
      env,
      file,
      checks,
      proposal,
      rules,
      verdict,
      reason,
      charge,
    });
  }
  return explained;
}

async function checksOf(
  past: Past,
  outcome: Outcome,
  events: readonly LedgerEvent[],
): Promise<{ checks: Check[]; requests: RequestExplained[] }> {
  const { grant: id } = outcome.data;
  const then = stateBefore(past);
  const [grant, mint] = [await then((state) => state.runGrants.get(id)), await past.mintOf(id)];
  if (grant === undefined || mint === undefined) {
    const fix = { text: "The ledger was probably restored from before this grant was minted. Mint a new one." };
    return {
      checks: [failed("grant", `the token is genuine, but the ledger has no run grant ${id}`, [], fix)],
      requests: [],
    };
  }
  const use = { past, outcome, grant, mint };
  const results = await then((state) => hardChecks(state, askerOf(outcome, events), grant, useOf(outcome)));
  const worded = await Promise.all(results.map((check) => wordHardCheck(check, use)));
  return { checks: worded.filter((check) => check !== undefined), requests: await explainRequests(use, events, then) };
}

function leaseInWords({ source, name, access, server, recallable, state, revokedAt, issued }: Lease): string {
  const made = `The lease ${source} was ${name}: ${access}${server ? ` at ${server}` : ""}.`;
  if (state === "revoked") return `${made} It ${recallable ? "was destroyed" : "had expired"} by ${revokedAt}.`;
  if (!recallable) return `${made} It cannot be recalled, and works until ${isoTime(issued?.expiresAt ?? 0)}.`;
  return `${made} ${state === "revoking" ? "Its revocation is not confirmed yet" : "It works until its run grant ends"}.`;
}

function outcomeOf({ today }: Past, outcome: Outcome, charges: number): string[] {
  const cost = charges === 0 ? "Nothing was charged" : `The grant was charged ${charges}`;
  if (outcome.type === "CapabilityCalled") return ["The call went to the stack that answers it.", `${cost}.`];
  if (outcome.type === "NetworkRefused") return ["The request was not sent.", `${cost}.`];
  if (outcome.type === "NetworkCalled")
    return [`The chassis added ${secretLabel(outcome.data)} to the request. Nothing was handed over.`, `${cost}.`];
  if (outcome.type === "SandboxOpened") {
    const leases = [...new Set(outcome.data.leases?.map(({ lease }) => lease))].flatMap(
      (id) => today.leases.get(id) ?? [],
    );
    return [`Handed over: ${handedInWords(outcome.data)}.`, `${cost}.`, ...leases.map(leaseInWords)];
  }
  const nothing = outcome.type === "SandboxRefused" ? "Nothing was handed over." : "The capability did not run.";
  return [nothing, charges === 0 ? `${cost}.` : `${cost}, for the requests before the refusal.`];
}

/** The refusal that was recorded may be the rules', while a check that they could have overridden failed too. */
function fixesOf(past: Past, events: readonly LedgerEvent[], checks: Check[], last?: RequestExplained): Fix[] {
  const request = events.findLast((event) => event.type === "RequestDecided");
  const byRules = request ? rulingFixes(past, request.data, last?.rules?.rule) : [];
  return [...byRules, ...fixesIn([...checks, ...(last?.checks ?? [])])];
}

function whyRefused(reason: RefusalReason, checks: Check[], last?: RequestExplained): string {
  if (last?.rules && isRulesRefusal(reason)) {
    const { detail, note } = last.rules;
    return note === undefined ? detail : `${detail} (${JSON.stringify(note)})`;
  }
  return [...checks, ...(last?.checks ?? [])].find((check) => !check.passed)?.detail ?? reasonInWords[reason];
}

function actOf({ data }: Outcome): { kind: string; act: string } {
  if ("origin" in data) return { kind: "use", act: `send ${targetInWords(data)}` };
  return "sandboxes" in data
    ? { kind: "opening", act: `open ${data.sandboxes.join(", ") || "its grant"}` }
    : { kind: "call", act: `call ${data.name}` };
}

/** Explains an opening, a capability call or a request through the network. */
export async function explainUse(past: Past, outcome: Outcome, events: readonly LedgerEvent[]): Promise<Explanation> {
  const { data } = outcome;
  const reason = "reason" in data ? data.reason : undefined;
  const { checks, requests } = await checksOf(past, outcome, events);
  const { kind, act } = actOf(outcome);
  const last = requests.at(-1);
  return {
    kind,
    position: outcome.position,
    at: outcome.at,
    summary: reason
      ? `${work(data)} could not ${act}: ${whyRefused(reason, checks, last)}.`
      : `${work(data)} was allowed to ${act}.`,
    verdict: reason ? "refuse" : "allow",
    reason,
    principal: data.principal,
    run: data.run,
    grant: data.grant,
    checks,
    requests,
    outcome: outcomeOf(past, outcome, requests.filter(({ charge }) => charge).length),
    fixes: reason ? fixesOf(past, events, checks, last) : [],
  };
}
