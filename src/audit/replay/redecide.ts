import { authorize } from "../../commands/authority.js";
import type { PolicyQuery, RuleRun } from "../../commands/grants/grant-rules.js";
import type { Inputs } from "../../commands/grants/request.js";
import { currentSemantics } from "../../commands/semantics.js";
import { Catalogue, catalogueOf } from "../../commands/stacks/catalogue.js";
import type { LedgerEvent, NewEvent } from "../../events/index.js";
import { grantStackName } from "../../events/names.js";
import type { State } from "../../projections/state.js";
import { compileStack } from "../../stacks/index.js";
import { isGating, shownIn } from "./approval-replayers.js";
import type { RecordedDecision } from "./walk.js";

type RecordedRequest = LedgerEvent<"RequestDecided">;

/** The values of a recorded decision could be read. */
export function inputsWith(catalogue: Inputs["catalogue"], ruleRun: Inputs["ruleRun"]): Inputs {
  return { catalogue, ruleRun, holds: () => true };
}

function requestFor({ requests }: RecordedDecision, { facts }: PolicyQuery): RecordedRequest | undefined {
  return requests.find(
    ({ data }) =>
      (data.sandbox ?? "") === facts.sandbox &&
      (data.env ?? "") === facts.env &&
      (data.file ?? "") === (facts.file ?? ""),
  );
}

/** What the rules were given for this request. Undefined if they ran in the writer, on nothing but its time. */
export function recordedRun({ evidence }: RecordedDecision, { data }: RecordedRequest): RuleRun | undefined {
  const { rules, reason } = data;
  if (rules === undefined) return undefined;
  if (reason === "rule_timeout" || reason === "rule_admission") return { now: rules.now, failure: reason };
  return rules.evidence && { now: rules.now, sealed: rules.evidence, evidence: evidence.get(rules.evidence.id) };
}

export function recordedInputs(recorded: RecordedDecision): Inputs {
  return inputsWith(catalogueOf, (query) => {
    const request = requestFor(recorded, query);
    return request && recordedRun(recorded, request);
  });
}

const { stack: allowAll } = compileStack(grantStackName, { "0/allow.txcl": "EMIT @grant.res.allow = true" });
const lenientCatalogues = new WeakMap<Catalogue, Catalogue>();

function lenientCatalogue(state: State): Catalogue {
  const real = catalogueOf(state);
  const lenient =
    lenientCatalogues.get(real) ??
    new Catalogue(real.stacks.map((stack) => (stack.name === grantStackName ? { ...stack, ...allowAll } : stack)));
  lenientCatalogues.set(real, lenient);
  return lenient;
}

/** Takes the record's word for each verdict of the rules, so that all else can be checked without their evidence. */
export function trustingInputs(recorded: RecordedDecision): Inputs {
  return inputsWith(lenientCatalogue, (query) => {
    const { verdict, rules } = requestFor(recorded, query)?.data ?? {};
    const approval = rules?.approval;
    return verdict === "allow" || approval ? { now: 0, approval } : { now: 0, failure: "rule_timeout" };
  });
}

/** The events that the production decider gives for a recorded decision's parameters, caller, time and semantics. */
export function redecide(recorded: RecordedDecision, state: State, inputs: Inputs): readonly NewEvent[] {
  const { replayer, outcome, semantics = currentSemantics } = recorded;
  const { actor, rid } = outcome;
  const now = Date.parse(outcome.at);
  if (!replayer.usesGrant && authorize(state, actor, { verb: "continue" }, now) !== undefined) return [];
  const drawn = (prefix: string): string | undefined =>
    prefix === "apr" ? recorded.events.find(isGating)?.data.approval : replayer.drawnId?.(outcome);
  const newId = (prefix: string): string => drawn(prefix) ?? `${prefix}_new`;
  const decide = replayer.decider(outcome, { ...inputs, shown: shownIn(recorded.events) });
  // A decision that is on the record was no repeat inside a refusal window.
  return decide(state, { now, actor, rid, newId, semantics, recentRefusal: () => undefined }).events;
}
