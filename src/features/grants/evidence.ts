import { once } from "node:events";
import { v7 as uuidV7 } from "uuid";
import { isAmong, partsOf } from "../../commands/grants/call-input.js";
import {
  type Evidence,
  isGrantStack,
  type PolicyQuery,
  type RuleRun,
  startGrantRun,
} from "../../commands/grants/grant-rules.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { Refused } from "../../ledger/errors.js";
import type { JsonObject, OpAnswer, OpCall, Path } from "../../rules/index.js";
import { Admission, type AdmissionLimits } from "../../runtime/admission.js";
import { driveRun } from "../../runtime/drive-run.js";
import type { Requester } from "../../runtime/op.js";
import type { OpHandler, RunContext } from "../../runtime/op-handler.js";
import { perTenant } from "../../runtime/tenant.js";
import { withinTime } from "../../runtime/time-limit.js";

const evidenceBytesMax = 4 * 1024 * 1024;
/** The `_grant` runs of one tenant that wait on ops. Each run grant has a share. */
export const grantRunLimits: AdmissionLimits = { totalMax: 1024, shareMax: 128 };

export interface GatheredRun {
  readonly run: RuleRun;
  readonly sealed?: Sealed;
}

interface GrantRunRequest {
  readonly presentation: Presentation;
  readonly query: PolicyQuery;
  readonly input: JsonObject | undefined;
  /** An earlier run on the same facts but for what was spent. Its ops are not called again. */
  readonly earlier: RuleRun | undefined;
}

interface GathererOptions {
  readonly callOp: OpHandler;
  readonly timeoutMs: number;
  readonly stopping: AbortSignal;
}

class NotAdmitted extends Error {}

/**
 * Runs `_grant` outside the writer, so that a slow op delays nobody else. It gathers what the rules read; the writer
 * then evaluates them on that evidence, exactly as a replay would.
 */
export class EvidenceGatherer {
  readonly admissionOf = perTenant(() => new Admission(grantRunLimits));
  readonly #options: GathererOptions;

  constructor(options: GathererOptions) {
    this.#options = options;
  }

  async gather({ tenant, caller: { rid } }: Requester, request: GrantRunRequest): Promise<GatheredRun> {
    const { stopping, timeoutMs } = this.#options;
    const now = request.earlier?.now ?? tenant.clock();
    const { grant, token_id } = request.presentation;
    const byOperator = request.query.catalogue.stacks.some((stack) => stack.byOperator && isGrantStack(stack.name));
    const run = { tenant, rid, byOperator, judging: { grant, token_id } };
    const evidence = await withinTime(stopping, timeoutMs, (signal) =>
      Promise.race([once(signal, "abort").then(() => undefined), this.#run({ ...run, signal }, request, now)]),
    );
    if (evidence === "rule_admission") return { run: { now, failure: evidence } };
    if (evidence === undefined) {
      if (stopping.aborted) throw new Refused("unavailable", "this node is shutting down");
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
  async #run(
    run: RunContext,
    { presentation, query, input, earlier }: GrantRunRequest,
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
    const inputParts = [...(earlier?.evidence?.inputParts ?? [])];
    const readingInput = (part: Path): void => void (isAmong(part, inputParts) || inputParts.push(part));
    const answer = async (call: OpCall): Promise<OpAnswer> =>
      (answers[call.key] ??= await this.#options.callOp(run, call));

    // A place is taken at the first op, since rules with none never wait. It is kept until the ops have really ended,
    // even if the request has been refused by then.
    let leave: (() => void) | undefined;
    try {
      const result = await driveRun(
        startGrantRun(query, { now, input, uuid, readingInput }),
        run.signal,
        (calls) => {
          leave ??= this.admissionOf(run.tenant).enter(presentation.grant);
          if (leave === undefined) throw new NotAdmitted();
          return Promise.all(calls.map(answer));
        },
        { urgent: true },
      );
      return result && { answers, uuids, ...(input && { input: partsOf(input, inputParts), inputParts }) };
    } catch (error) {
      if (error instanceof NotAdmitted) return "rule_admission";
      throw error;
    } finally {
      leave?.();
    }
  }
}
