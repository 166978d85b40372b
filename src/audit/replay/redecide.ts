import type { RuleRun } from "../../commands/grants/grant-rules.js";
import type { Inputs, Question } from "../../commands/grants/request.js";
import { Catalogue, catalogueOf } from "../../commands/stacks/catalogue.js";
import type { LedgerEvent, NewEvent } from "../../events/index.js";
import { grantStackName } from "../../events/names.js";
import type { State } from "../../projections/state.js";
import { compileStack } from "../../stacks/index.js";
import type { RecordedDecision } from "./walk.js";

type RecordedRequest = LedgerEvent<"RequestDecided">;

/** A recorded decision was no repeat inside a refusal window, and its values could be read. */
export function inputsWith(catalogue: Inputs["catalogue"], ruleRun: Inputs["ruleRun"]): Inputs {
  return { catalogue, ruleRun, remembers: () => false, holds: () => true };
}

function requestFor({ requests }: RecordedDecision, { facts }: Question): RecordedRequest | undefined {
  return requests.find(({ data }) => (data.sandbox ?? "") === facts.sandbox && (data.env ?? "") === facts.env);
}

/** What the rules were given for this request. Undefined if they ran in the writer, on nothing but its time. */
export function recordedRun({ evidence }: RecordedDecision, { data }: RecordedRequest): RuleRun | undefined {
  const { rules, reason } = data;
  if (rules === undefined) return undefined;
  if (reason === "rule_timeout" || reason === "rule_admission") return { now: rules.now, failure: reason };
  return rules.evidence && { now: rules.now, sealed: rules.evidence, evidence: evidence.get(rules.evidence.id) };
}

export function recordedInputs(recorded: RecordedDecision): Inputs {
  return inputsWith(catalogueOf, (question) => {
    const request = requestFor(recorded, question);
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
  return inputsWith(lenientCatalogue, (question) =>
    requestFor(recorded, question)?.data.verdict === "allow" ? { now: 0 } : { now: 0, failure: "rule_timeout" },
  );
}

/** The events that the production decider gives for a recorded decision's parameters, caller and time. */
export function redecide({ replayer, outcome }: RecordedDecision, state: State, inputs: Inputs): readonly NewEvent[] {
  const newId = (prefix: string): string => replayer.drawnId?.(outcome) ?? `${prefix}_new`;
  return replayer.decider(outcome, inputs)(state, { now: Date.parse(outcome.at), actor: outcome.actor, newId }).events;
}
