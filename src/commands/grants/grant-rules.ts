import type { SealedRef } from "../../events/fields.js";
import { type RefusalReason, type Ruling, ruleNoteBytesMax } from "../../events/grants/requests.js";
import { grantStackName, owningStack } from "../../events/names.js";
import { shortened } from "../../events/shortened.js";
import {
  isObject,
  type Json,
  type JsonObject,
  type OpAnswer,
  type OpCall,
  type RunResult,
  readPath,
  runStack,
} from "../../rules/index.js";
import type { Catalogue, DeployedStack } from "../stacks/catalogue.js";

/** What a `_grant` run read that the ledger cannot supply. It is kept as one sealed value. */
export interface Evidence {
  readonly answers: Readonly<Record<string, OpAnswer>>;
  readonly uuids: readonly string[];
  readonly input?: JsonObject | undefined;
}

/** The inputs that one run of the rules gathered outside the writer. */
export interface RuleRun {
  readonly now: number;
  readonly failure?: "rule_timeout" | "rule_admission" | undefined;
  readonly evidence?: Evidence | undefined;
  readonly sealed?: SealedRef | undefined;
}

/** With no `allow`, the rules left the proposal standing. */
export interface Judgement {
  readonly allow?: boolean;
  readonly reason?: RefusalReason;
  readonly ruling: Ruling;
}

export interface GrantRunInputs {
  readonly now: number;
  readonly input?: JsonObject | undefined;
  readonly uuid: () => string;
}

/** `_grant`, or a stack below it. */
export function isGrantStack(name: string): boolean {
  return owningStack(name) === grantStackName;
}

/** Starts the `_grant` stack on one request's facts, with time frozen. */
export function startGrantRun(
  catalogue: Catalogue,
  facts: JsonObject,
  { now, input, uuid }: GrantRunInputs,
): Generator<OpCall[], RunResult, OpAnswer[]> {
  const date = new Date(now);
  const time = { hour: date.getUTCHours(), minute: date.getUTCMinutes(), weekday: date.getUTCDay() };
  const grant = input === undefined ? { ...facts, time } : { ...facts, time, input };
  const envelope = { _txc: { src: "grant", grant } };
  // A rule of another stack would decide with this run's authority, and act with its own stack's.
  const stacks = (name: string): DeployedStack | undefined => (isGrantStack(name) ? catalogue.stack(name) : undefined);
  return runStack({ stacks, stack: grantStackName, envelope, now: () => now, uuid, strict: true });
}

const responsePath = ["_txc", "grant", "res"];

class MissingUuid extends Error {}

/** Runs the rules with no effects, on the evidence in hand. It answers undefined if they need more. */
function evaluate(catalogue: Catalogue, facts: JsonObject, { now, evidence }: RuleRun): RunResult | undefined {
  let uuidsUsed = 0;
  const uuid = (): string => {
    const recorded = evidence?.uuids[uuidsUsed++];
    if (recorded === undefined) throw new MissingUuid();
    return recorded;
  };
  try {
    const run = startGrantRun(catalogue, facts, { now, input: evidence?.input, uuid });
    let step = run.next();
    while (!step.done) {
      const answers = step.value.flatMap(({ key }) => evidence?.answers[key] ?? []);
      if (answers.length < step.value.length) return undefined;
      step = run.next(answers);
    }
    return step.value;
  } catch (error) {
    if (error instanceof MissingUuid) return undefined;
    throw error;
  }
}

/** The rules' word on one request, or undefined if they need an input that `run` lacks. */
export function judge(
  catalogue: Catalogue,
  rules: DeployedStack,
  facts: JsonObject,
  run: RuleRun,
): Judgement | undefined {
  const { version } = rules;
  if (run.failure !== undefined) return { allow: false, reason: run.failure, ruling: { version, now: run.now } };
  const result = evaluate(catalogue, facts, run);
  if (result === undefined) return undefined;

  const rule = result.failure === undefined ? result.decidedBy : result.failure.rule;
  const response = readPath(result.envelope, responsePath);
  const note = result.failure?.message ?? quotable(rules, readPath(response, ["reason"]), run);
  const ruling: Ruling = {
    version,
    now: run.now,
    stack: rule?.stack,
    file: rule?.file,
    note: note === undefined ? undefined : shortened(note, ruleNoteBytesMax),
    evidence: run.sealed,
  };
  if (result.failure !== undefined) return { allow: false, reason: "rule_error", ruling };
  if ((readPath(response, ["hold"]) ?? false) !== false) return { allow: false, reason: "held", ruling };

  const allow = readPath(response, ["allow"]);
  if (allow === undefined && (response === undefined || isObject(response))) return { ruling };
  if (typeof allow !== "boolean") return { allow: false, reason: "rule_malformed", ruling };
  return allow ? { allow, ruling } : { allow, reason: "rule", ruling };
}

/** A reason computed from evidence could quote it, and an event is for ever: then only a rule's own words are kept. */
function quotable(rules: DeployedStack, reason: Json | undefined, run: RuleRun): string | undefined {
  if (typeof reason !== "string" || reason === "") return undefined;
  if (run.evidence === undefined) return reason;
  const writes = rules.scopes.flatMap((scope) => scope.rules).flatMap((rule) => rule.writes);
  return writes.some(({ literal }) => literal === reason) ? reason : undefined;
}
