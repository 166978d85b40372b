import type { RefusalReason } from "../../events/grants/requests.js";
import type { LedgerEvent } from "../../events/index.js";
import { secretLabel, work } from "../story/line.js";
import { reasonInWords } from "../story/requests.js";
import { failed, type MintEvent, type Past, passed } from "./past.js";
import { requestChecks } from "./request-checks.js";
import { explainRuling, isRulesRefusal, rulingFixes } from "./ruling.js";
import type { Check, Explanation, Fix, RequestExplained } from "./shapes.js";
import { liveCheck, mintAnew, tenantCheck } from "./shared-checks.js";

type Outcome = LedgerEvent<"SandboxOpened" | "SandboxRefused" | "CapabilityCalled" | "CapabilityRefused">;

/** The hard checks that are worth a line only when they fail. */
function rareCheck(mint: MintEvent, { data, at }: Outcome, reason: RefusalReason | undefined): Check[] {
  const { stack, workspace } = mint.data;
  const fail = (name: string, detail: string, fix: Fix): Check[] => [failed(name, detail, [mint], fix)];
  switch (reason) {
    case "other_stack":
      return fail("stack", `${stack} minted the grant, but a rule of ${data.exec?.stack} used it`, {
        text: `Mint the grant in ${data.exec?.stack}, or run the command from ${stack}.`,
      });
    case "other_workspace":
      return fail(
        "workspace",
        `the grant was for ${workspace ? `the workspace ${workspace}` : "no workspace"} of ${stack}, ` +
          `but the command ran in ${data.exec?.workspace} of ${data.exec?.stack}`,
        { text: `In the stack ${data.exec?.stack}, mint WITH workspace = "${data.exec?.workspace}".` },
      );
    case "clock_skew":
      return fail("clock", `the grant was issued at ${mint.at}, over a minute ahead of this node's ${at}`, {
        text: "Set the nodes' clocks right, then try again.",
      });
    case "variable_conflict":
    case "too_many_variables":
      return fail("variables", reasonInWords[reason], { text: "Open these sandboxes for separate programs." });
    default:
      return [];
  }
}

function sandboxCheck(past: Past, mint: MintEvent, asked: readonly string[]): Check {
  const { allow } = mint.data;
  const unnamed = asked.filter((name) => !allow.includes(name));
  if (unnamed.length === 0) return passed("sandbox", `the grant names ${asked.join(", ")}`);
  const text = "Check the name. A grant never widens, so to add a sandbox, mint again (for `txco run`, add --allow).";
  const fix = mintAnew(past, mint, text, { allow: [...allow, ...unnamed] });
  return failed("sandbox", `the grant names ${allow.join(", ")}, and not ${unnamed.join(", ")}`, [mint], fix);
}

async function explainRequests(
  past: Past,
  mint: MintEvent,
  events: readonly LedgerEvent[],
): Promise<RequestExplained[]> {
  const explained: RequestExplained[] = [];
  let { spent, last } = await past.spending(mint.data.grant);
  for (const [index, event] of events.entries()) {
    if (event.type !== "RequestDecided") continue;
    const { kind, name, sandbox, env, proposal, verdict, reason } = event.data;
    const paid = explained.some((other) => other.sandbox === sandbox && other.name === name);
    const checks = await requestChecks({ past, mint, request: event.data, spent, lastSpend: last, paid });
    const rules = event.data.rules && (await explainRuling(past, event.data, event.data.rules));
    const next = events[index + 1];
    const charged = next?.type === "BudgetCharged" ? next : undefined;
    const charge = charged && { position: charged.position, spent: charged.data.spent, budget: mint.data.budget };
    if (charged) [spent, last] = [spent + 1, charged];
    explained.push({
      position: event.position,
      kind,
      name,
      sandbox,
      env,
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

function outcomeOf(outcome: Outcome, charges: number): string[] {
  const cost = charges === 0 ? "Nothing was charged" : `The grant was charged ${charges}`;
  if (outcome.type === "CapabilityCalled") return ["The call went to the stack that answers it.", `${cost}.`];
  if (outcome.type === "SandboxOpened") {
    return [`Handed over: ${outcome.data.released.map(secretLabel).join(", ") || "no secret"}.`, `${cost}.`];
  }
  const nothing = outcome.type === "SandboxRefused" ? "Nothing was handed over." : "The capability did not run.";
  return [nothing, charges === 0 ? `${cost}.` : `${cost}, for the requests before the refusal.`];
}

/** The refusal that was recorded may be the rules', while a check that they could have overridden failed too. */
function fixesOf(past: Past, events: readonly LedgerEvent[], checks: Check[], last?: RequestExplained): Fix[] {
  const request = events.findLast((event) => event.type === "RequestDecided");
  const byRules = request ? rulingFixes(past, request.data, last?.rules?.rule) : [];
  return [...byRules, ...[...checks, ...(last?.checks ?? [])].flatMap(({ fix }) => fix ?? [])];
}

function whyRefused(reason: RefusalReason, checks: Check[], last?: RequestExplained): string {
  if (last?.rules && isRulesRefusal(reason)) {
    const { detail, note } = last.rules;
    return note === undefined ? detail : `${detail} (${JSON.stringify(note)})`;
  }
  return [...checks, ...(last?.checks ?? [])].find((check) => !check.passed)?.detail ?? reasonInWords[reason];
}

/** Explains an opening or a capability call. */
export async function explainPresentation(
  past: Past,
  outcome: Outcome,
  events: readonly LedgerEvent[],
): Promise<Explanation> {
  const { data } = outcome;
  const reason = "reason" in data ? data.reason : undefined;
  const mint = await past.mintOf(data.grant);
  const checks = mint
    ? [
        await liveCheck(past, "grant", mint, outcome.at),
        await tenantCheck(past),
        ...("sandboxes" in data ? [sandboxCheck(past, mint, data.sandboxes)] : []),
        ...rareCheck(mint, outcome, reason),
      ]
    : [
        failed("grant", `the token is genuine, but the ledger has no run grant ${data.grant}`, [], {
          text: "The ledger was probably restored from before this grant was minted. Mint a new one.",
        }),
      ];
  const requests = mint ? await explainRequests(past, mint, events) : [];
  const act = "sandboxes" in data ? `open ${data.sandboxes.join(", ")}` : `call ${data.name}`;
  const last = requests.at(-1);
  return {
    kind: "sandboxes" in data ? "opening" : "call",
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
    outcome: outcomeOf(outcome, requests.filter(({ charge }) => charge).length),
    fixes: reason ? fixesOf(past, events, checks, last) : [],
  };
}
