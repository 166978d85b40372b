import { type Evidence, type RuleRun, startGrantRun } from "../../commands/grants/grant-rules.js";
import type { Question } from "../../commands/grants/request.js";
import type { JsonObject, OpAnswer, OpCall } from "../../rules/index.js";

/** The rules asked for something that the ledger never recorded. The message names it. */
export class Unrecorded extends Error {}

function lack(what: string): never {
  throw new Unrecorded(what);
}

const lackInput = (): never => lack("the call's input");

/** Stands in for an input that was not kept, so that only rules that really look into it are stopped. */
const unrecordedInput: JsonObject = new Proxy(
  {},
  { get: lackInput, has: lackInput, ownKeys: lackInput, getOwnPropertyDescriptor: lackInput },
);

/** A ledger op sees only its params; any other is sent the rule's input too. */
function signatureOf({ target, runningStack, params, input }: OpCall): string {
  const { into: _, ...asked } = params;
  return JSON.stringify([target, runningStack, asked, target.startsWith("txco://") ? null : input]);
}

function drive({ catalogue, facts }: Question, run: RuleRun, answer: (call: OpCall) => OpAnswer): void {
  const uuids = [...(run.evidence?.uuids ?? [])];
  const uuid = (): string => uuids.shift() ?? lack("a value of &uuid()");
  const steps = startGrantRun(catalogue, facts, { now: run.now, input: run.evidence?.input, uuid });
  for (let step = steps.next(); !step.done; ) step = steps.next(step.value.map(answer));
}

const lackAnswer = ({ rule, target }: OpCall): never => lack(`the answer of ${target} to ${rule.stack}/${rule.file}`);

/** The recorded answers, by the call that each one answered. */
function answersByCall(asked: Question, run: RuleRun): Map<string, OpAnswer[]> {
  const answers = new Map<string, OpAnswer[]>();
  drive(asked, run, (call) => {
    const answer = run.evidence?.answers[call.key] ?? lackAnswer(call);
    const signature = signatureOf(call);
    answers.set(signature, [...(answers.get(signature) ?? []), answer]);
    return answer;
  });
  return answers;
}

/**
 * Evidence for edited rules, out of what the rules of the time gathered. Evidence is filed by rule name, which says
 * nothing once rules are edited, so an answer is lent only to the very same call. It throws Unrecorded for any other.
 */
export function borrowEvidence(question: Question, asked: Question | undefined, run: RuleRun): Evidence {
  const lendable = asked && run.evidence ? answersByCall(asked, run) : undefined;
  const input = run.evidence?.input ?? (question.facts.kind === "capability" ? unrecordedInput : undefined);
  const answers: Record<string, OpAnswer> = {};
  const evidence = { answers, uuids: run.evidence?.uuids ?? [], input };
  drive(question, { now: run.now, evidence }, (call) => {
    const answer = lendable?.get(signatureOf(call))?.shift() ?? lackAnswer(call);
    answers[call.key] = answer;
    return answer;
  });
  return evidence;
}
