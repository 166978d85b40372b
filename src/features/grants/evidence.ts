import { once } from "node:events";
import { v7 as uuidV7 } from "uuid";
import { type Evidence, type RuleRun, startGrantRun } from "../../commands/grants/grant-rules.js";
import type { Question } from "../../commands/grants/request.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { JsonObject, OpAnswer, OpCall } from "../../rules/index.js";
import { driveRun } from "../../runtime/drive-run.js";
import { withinTime } from "../../runtime/time-limit.js";
import { callRuleOp, type RunContext } from "../../server/rule-ops.js";

const evidenceBytesMax = 4 * 1024 * 1024;

export interface GatheredRun {
  readonly run: RuleRun;
  readonly sealed?: Sealed;
}

interface GrantRunRequest {
  readonly grant: string;
  readonly question: Question;
  readonly input: JsonObject | undefined;
  /** An earlier run on the same facts but for what was spent. Its ops are not called again. */
  readonly earlier: RuleRun | undefined;
}

class NotAdmitted extends Error {}

/**
 * Runs `_grant` on one request outside the writer, so that a slow op delays nobody else. It gathers what the rules
 * read; the writer then evaluates them on that evidence, exactly as a replay would.
 */
export async function gatherEvidence(
  context: Omit<RunContext, "signal">,
  request: GrantRunRequest,
): Promise<GatheredRun> {
  const { chassis, tenant } = context;
  const now = request.earlier?.now ?? chassis.clock();
  const evidence = await withinTime(
    { ...context, signal: chassis.stopping },
    chassis.settings.grantDecideTimeout,
    (signal) =>
      Promise.race([once(signal, "abort").then(() => undefined), gather({ ...context, signal }, request, now)]),
  );
  if (evidence === "rule_admission") return { run: { now, failure: evidence } };
  if (evidence === undefined) {
    if (chassis.stopping.aborted) throw new Refused("unavailable", "this node is shutting down");
    return { run: { now, failure: "rule_timeout" } };
  }

  const bytes = Buffer.from(JSON.stringify(evidence));
  if (bytes.length > evidenceBytesMax) {
    throw new Refused("unavailable", `the _grant stack's ops answered with more than ${evidenceBytesMax} bytes`);
  }
  const sealed = tenant.values.seal(new SecretBytes(bytes));
  return { run: { now, evidence, sealed: sealed.ref }, sealed };
}

/** Undefined if time ran out. */
async function gather(
  run: RunContext,
  { grant, question, input, earlier }: GrantRunRequest,
  now: number,
): Promise<Evidence | "rule_admission" | undefined> {
  const answers: Record<string, OpAnswer> = { ...earlier?.evidence?.answers };
  const uuids = [...(earlier?.evidence?.uuids ?? [])];
  let uuidsUsed = 0;
  const uuid = (): string => {
    const id = uuids[uuidsUsed] ?? uuidV7();
    uuids[uuidsUsed++] = id;
    return id;
  };
  const answer = async (call: OpCall): Promise<OpAnswer> => (answers[call.key] ??= await callRuleOp(run, call));

  // A place is taken at the first op, since rules with none never wait. It is kept until the ops have really ended,
  // even if the request has been refused by then.
  let leave: (() => void) | undefined;
  try {
    const steps = startGrantRun(question.catalogue, question.facts, { now, input, uuid });
    const result = await driveRun(steps, run.signal, (calls) => {
      leave ??= run.tenant.admission.enter(grant);
      if (leave === undefined) throw new NotAdmitted();
      return Promise.all(calls.map(answer));
    });
    return result && { answers, uuids, input };
  } catch (error) {
    if (error instanceof NotAdmitted) return "rule_admission";
    throw error;
  } finally {
    leave?.();
  }
}
