import { once } from "node:events";
import { v7 as uuidV7 } from "uuid";
import { type Evidence, type RuleRun, startGrantRun } from "../commands/grant-rules.js";
import type { Question } from "../commands/request.js";
import type { Sealed } from "../keys/sealing.js";
import { SecretBytes } from "../keys/secret-bytes.js";
import { Refused } from "../ledger/errors.js";
import type { JsonObject, OpAnswer } from "../rules/index.js";
import { callRuleOp, driveRun, type RunContext } from "./rule-ops.js";

const evidenceBytesMax = 4 * 1024 * 1024;

export interface GatheredRun {
  readonly run: RuleRun;
  readonly sealed?: Sealed;
}

interface GrantRunRequest {
  readonly grant: string;
  readonly question: Question;
  readonly input: JsonObject | undefined;
}

/**
 * Runs `_grant` on one request outside the writer, so that a slow op delays nobody else. It gathers what the rules
 * read; the writer then evaluates them on that evidence, exactly as a replay would.
 */
export async function gatherEvidence(
  context: Omit<RunContext, "signal">,
  { grant, question, input }: GrantRunRequest,
): Promise<GatheredRun> {
  const { chassis, tenant } = context;
  const now = chassis.clock();
  const leave = tenant.admission.enter(grant);
  if (leave === undefined) return { run: { now, failure: "rule_admission" } };

  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), chassis.settings.grantDecideTimeout);
  const late = once(deadline.signal, "abort").then(() => undefined);
  // The place is kept until the ops have really ended, even if the request has been refused by then.
  const gathering = record({ ...context, signal: deadline.signal }, question, { now, input }).finally(leave);
  const evidence = await Promise.race([late, gathering]).finally(() => clearTimeout(timer));
  if (evidence === undefined || deadline.signal.aborted) return { run: { now, failure: "rule_timeout" } };

  const bytes = Buffer.from(JSON.stringify(evidence));
  if (bytes.length > evidenceBytesMax) {
    throw new Refused("unavailable", `the _grant stack's ops answered with more than ${evidenceBytesMax} bytes`);
  }
  const sealed = tenant.values.seal(new SecretBytes(bytes));
  return { run: { now, evidence, sealed: sealed.ref }, sealed };
}

async function record(
  run: RunContext,
  { catalogue, facts }: Question,
  { now, input }: { now: number; input: JsonObject | undefined },
): Promise<Evidence | undefined> {
  const answers: Record<string, OpAnswer> = {};
  const uuids: string[] = [];
  const uuid = (): string => {
    const id = uuidV7();
    uuids.push(id);
    return id;
  };
  try {
    await driveRun(startGrantRun(catalogue, facts, { now, input, uuid }), run.signal, async (call) => {
      const answer = await callRuleOp(run, call);
      answers[call.key] = answer;
      return answer;
    });
  } catch (error) {
    if (run.signal.aborted) return undefined;
    throw error;
  }
  return { answers, uuids, input };
}
