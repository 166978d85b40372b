import type { TxcoClient } from "../../client/client.js";
import { ApiError } from "../../client/transport.js";
import type { OpResult } from "../../server/api.js";
import { someOf } from "../../wording/counts.js";
import { paged } from "../io/paged.js";
import { Check, type Finding } from "./finding.js";
import { answerMsMax } from "./reach-checks.js";

/** Answers nothing if the tenant does not use the feature. */
type FeatureCheck = (check: Check, client: TxcoClient, signal: AbortSignal) => Promise<readonly Finding[]>;

const checkFeeds: FeatureCheck = async (check, client, signal) => {
  const { items } = await client.call("feed/list", {}, { signal });
  const problems = items.flatMap(({ name, state, lag, last_error }) => {
    if (state === "current" || state === "sending") return [];
    const message = `the feed ${name} is ${state}, ${lag} events behind: ${last_error}`;
    if (state !== "disabled") return check.fail(message, "put its receiver right, or its entry in TENANT.yaml");
    return check.fail(message, "its receiver answered 410; change its entry in TENANT.yaml, or run: txco feed rewind");
  });
  return items.length === 0 ? [] : check.okUnless(problems, `${someOf(items.map(({ name }) => name))}: delivering`);
};

const checkWitnesses: FeatureCheck = async (check, client, signal) => {
  const { items } = await client.call("witness/list", {}, { signal });
  const problems = items.flatMap(({ name, status, last_error }) => {
    if (status === "cosigning" || status === "waiting") return [];
    if (status === "failing") {
      const cure = "check that it runs and trusts this ledger's key, and its entry in TENANT.yaml";
      return check.fail(`the witness ${name} is not cosigning: ${last_error}`, cure);
    }
    const cure =
      "the store may have been put back or altered; check it with: txco ledger verify --since KEPT_CHECKPOINT";
    return check.fail(`the witness ${name} reports a ${status}`, cure);
  });
  return items.length === 0 ? [] : check.okUnless(problems, `${someOf(items.map(({ name }) => name))}: no fault`);
};

const checkLeases: FeatureCheck = async (check, client, signal) => {
  const troubled = new Map<string, Finding>();
  let open = 0;
  const leases = paged((after) => client.call("lease/list", { live: true, after }, { signal }));
  for await (const { source, problem } of leases) {
    open += 1;
    if (problem === undefined) continue;
    const message = `a credential from the source ${source} cannot be revoked or extended: ${problem}`;
    const cure = "put that server, or its manager's secret, right; see each lease with: txco lease list --live";
    troubled.set(source, check.fail(message, cure));
  }
  return open === 0 ? [] : check.okUnless([...troubled.values()], `${open} open, and none has a problem`);
};

const featureChecks = { feeds: checkFeeds, witnesses: checkWitnesses, leases: checkLeases };

export async function* checkTenant(client: TxcoClient, caller: OpResult<"person/whoami">): AsyncGenerator<Finding> {
  const tenant = new Check("tenant");
  if (caller.tenant_suspended) {
    const cure = `if that is no longer meant, as after a restore has been reviewed: txco tenant resume ${caller.tenant}`;
    yield tenant.fail(`the tenant ${caller.tenant} is suspended, so nothing is handed over`, cure);
  }
  // Asking without the role would be recorded as a refused credential.
  if (![caller.role, ...caller.roles].some((role) => ["admin", "operator", "auditor"].includes(role))) {
    yield tenant.skip("only an auditor, an operator or an admin sees its feeds, witnesses and leases");
    return;
  }
  for (const [name, run] of Object.entries(featureChecks)) {
    const check = new Check(name);
    try {
      yield* await run(check, client, AbortSignal.timeout(answerMsMax));
    } catch (error) {
      // An older chassis lacks the feature.
      if (error instanceof ApiError && error.code === "no_route") continue;
      yield check.failWith(error, "see whether the chassis is ready, and try again");
    }
  }
}
