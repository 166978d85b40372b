import type { SealedRef } from "../../events/fields.js";
import { type RefusalReason, type Ruling, ruleNoteBytesMax } from "../../events/grants/requests.js";
import { approvalPoliciesMax, approvalPolicyName, grantStackName, owningStack } from "../../events/names.js";
import { shortened } from "../../events/shortened.js";
import {
  isObject,
  type Json,
  type JsonObject,
  type OpAnswer,
  type OpCall,
  type Path,
  type RunResult,
  readPath,
  runStack,
} from "../../rules/index.js";
import type { Catalogue, DeployedStack } from "../stacks/catalogue.js";
import { httpPartAt, inputPartAt, isAmong } from "./call-input.js";

/** One request, put to the `_grant` stack. `slot` tells it from the other requests of its opening. */
export interface PolicyQuery {
  readonly slot: string;
  readonly catalogue: Catalogue;
  readonly facts: JsonObject;
}

/** What a `_grant` run read that the ledger cannot supply. It is kept as one sealed value. */
export interface Evidence {
  readonly answers: Readonly<Record<string, OpAnswer>>;
  readonly uuids: readonly string[];
  /**
   * The parts at `inputParts` of a call's input, or of a network request's `{path}`. Semantics 1 kept all of a call's
   * input, and no `inputParts`.
   */
  readonly input?: JsonObject | undefined;
  readonly inputParts?: readonly Path[] | undefined;
}

/** The inputs that one run of the rules gathered outside the writer. */
export interface RuleRun {
  readonly now: number;
  readonly failure?: "rule_timeout" | "rule_admission" | undefined;
  readonly evidence?: Evidence | undefined;
  readonly sealed?: SealedRef | undefined;
  /** Only for a replay without the evidence: the policies that the record says were named. */
  readonly approval?: string[] | undefined;
}

/** With no `allow`, the rules left the proposal standing. */
export interface Judgement {
  readonly allow?: boolean;
  readonly reason?: RefusalReason;
  readonly ruling: Ruling;
  /** The ruling instead, if approvals apply and the request would be allowed. `malformed` if that names no policy. */
  readonly asking?: Ruling | "malformed" | undefined;
}

export interface GrantRunInputs {
  readonly now: number;
  readonly input?: JsonObject | undefined;
  readonly uuid: () => string;
  /** Hears of each part of a call's input before a rule reads it. */
  readonly readingInput: (part: Path) => void;
}

/** `_grant`, or a stack below it. */
export function isGrantStack(name: string): boolean {
  return owningStack(name) === grantStackName;
}

/** Starts the `_grant` stack on one request's facts, with time frozen. */
export function startGrantRun(
  { catalogue, facts }: PolicyQuery,
  { now, input = {}, uuid, readingInput }: GrantRunInputs,
): Generator<OpCall[], RunResult, OpAnswer[]> {
  const date = new Date(now);
  const time = { hour: date.getUTCHours(), minute: date.getUTCMinutes(), weekday: date.getUTCDay() };
  const isCall = facts.kind === "capability";
  const grant: JsonObject = { ...facts, time };
  if (isCall) grant.input = input;
  else if (isObject(facts.http)) grant.http = { ...facts.http, ...input };
  const onRead = (path: Path): void => {
    const part = isCall ? inputPartAt(path) : httpPartAt(path);
    if (part !== undefined) readingInput(part);
  };
  const envelope = { _txc: { src: "grant", grant } };
  // A rule of another stack would decide with this run's authority, and act with its own stack's.
  const stacks = (name: string): DeployedStack | undefined => (isGrantStack(name) ? catalogue.stack(name) : undefined);
  return runStack({
    stacks,
    stack: grantStackName,
    envelope,
    now: () => now,
    uuid,
    strict: true,
    onRead: isCall || facts.http !== undefined ? onRead : undefined,
  });
}

const responsePath = ["_txc", "grant", "res"];

/** Whether this part of the call's input is in the evidence. */
export function keepsInput(evidence: Evidence | undefined, part: Path): boolean {
  return evidence?.input !== undefined && isAmong(part, evidence.inputParts ?? [[]]);
}

class MissingEvidence extends Error {}

/** Runs the rules with no effects, on the evidence in hand. It answers undefined if they need more. */
function evaluate(query: PolicyQuery, { now, evidence }: RuleRun): RunResult | undefined {
  let uuidsUsed = 0;
  const uuid = (): string => {
    const recorded = evidence?.uuids[uuidsUsed++];
    if (recorded === undefined) throw new MissingEvidence();
    return recorded;
  };
  const readingInput = (part: Path): void => {
    if (!keepsInput(evidence, part)) throw new MissingEvidence();
  };
  try {
    const run = startGrantRun(query, { now, input: evidence?.input, uuid, readingInput });
    let step = run.next();
    while (!step.done) {
      const answers = step.value.flatMap(({ key }) => evidence?.answers[key] ?? []);
      if (answers.length < step.value.length) return undefined;
      step = run.next(answers);
    }
    return step.value;
  } catch (error) {
    if (error instanceof MissingEvidence) return undefined;
    throw error;
  }
}

/** The rules' word on one request, or undefined if they need an input that `run` lacks. */
export function judge(query: PolicyQuery, rules: DeployedStack, run: RuleRun): Judgement | undefined {
  const { version } = rules;
  if (run.failure !== undefined) return { allow: false, reason: run.failure, ruling: { version, now: run.now } };
  const result = evaluate(query, run);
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
  const asking = run.approval ? { ...ruling, approval: run.approval } : askingIn(result, ruling);
  if (allow === undefined && (response === undefined || isObject(response))) return { ruling, asking };
  if (typeof allow !== "boolean") return { allow: false, reason: "rule_malformed", ruling };
  return allow ? { allow, ruling, asking } : { allow, reason: "rule", ruling };
}

const policyNames = approvalPolicyName.array().min(1).max(approvalPoliciesMax);

function askingIn({ approval }: RunResult, ruling: Ruling): Judgement["asking"] {
  if (approval === undefined) return undefined;
  const names = policyNames.safeParse([
    ...new Set(approval.named.flatMap((each): Json[] => (Array.isArray(each) ? each : [each]))),
  ]).data;
  return names ? { ...ruling, stack: approval.by.stack, file: approval.by.file, approval: names.sort() } : "malformed";
}

/** A reason computed from evidence could quote it, and an event is for ever: then only a rule's own words are kept. */
function quotable(rules: DeployedStack, reason: Json | undefined, run: RuleRun): string | undefined {
  if (typeof reason !== "string" || reason === "") return undefined;
  if (run.evidence === undefined) return reason;
  const writes = rules.scopes.flatMap((scope) => scope.rules).flatMap((rule) => rule.writes);
  return writes.some(({ literal }) => literal === reason) ? reason : undefined;
}
