import {
  type Evidence,
  keepsInput,
  type PolicyQuery,
  type RuleRun,
  startGrantRun,
} from "../../commands/grants/grant-rules.js";
import type { OpAnswer, OpCall, Path } from "../../rules/index.js";

/** The rules asked for something that the ledger never recorded. The message names it. */
export class Unrecorded extends Error {}

function lack(what: string): never {
  throw new Unrecorded(what);
}

/** A ledger op sees only its params; any other is sent the rule's input too. */
function signatureOf({ target, runningStack, params, input }: OpCall): string {
  const { into: _, ...asked } = params;
  return JSON.stringify([target, runningStack, asked, target.startsWith("txco://") ? null : input]);
}

function drive(query: PolicyQuery, { now, evidence }: RuleRun, answer: (call: OpCall) => OpAnswer): void {
  const uuids = [...(evidence?.uuids ?? [])];
  const uuid = (): string => uuids.shift() ?? lack("a value of &uuid()");
  const input = query.facts.http === undefined ? "the call's input" : "the request's path";
  const readingInput = (part: Path): void => void (keepsInput(evidence, part) || lack(input));
  const steps = startGrantRun(query, { now, input: evidence?.input, uuid, readingInput });
  for (let step = steps.next(); !step.done; ) step = steps.next(step.value.map(answer));
}

const lackAnswer = ({ rule, target }: OpCall): never => lack(`the answer of ${target} to ${rule.stack}/${rule.file}`);

/** The recorded answers, by the call that each one answered. */
function answersByCall(asked: PolicyQuery, run: RuleRun): Map<string, OpAnswer[]> {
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
export function borrowEvidence(query: PolicyQuery, asked: PolicyQuery | undefined, run: RuleRun): Evidence {
  const lendable = asked && run.evidence ? answersByCall(asked, run) : undefined;
  const answers: Record<string, OpAnswer> = {};
  const evidence = { uuids: [], ...run.evidence, answers };
  drive(query, { now: run.now, evidence }, (call) => {
    const answer = lendable?.get(signatureOf(call))?.shift() ?? lackAnswer(call);
    answers[call.key] = answer;
    return answer;
  });
  return evidence;
}
