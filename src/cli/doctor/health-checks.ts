import * as z from "zod";
import { type Endpoint, exchange, jsonOf } from "../../client/transport.js";
import { Check, type Finding } from "./finding.js";
import { answerMsMax } from "./reach-checks.js";

const [readiness, ledgers, reactors] = [new Check("readiness"), new Check("ledgers"), new Check("reactors")];

/** The first release lists no reactors. */
const readyAnswer = z.object({
  ok: z.boolean(),
  ledgers_stopped: z.int(),
  lag_events: z.int(),
  reactors_failing: z.array(z.string()).default([]),
});
type Ready = z.infer<typeof readyAnswer>;

/** What to try first when a reactor fails. */
const reactorCures: Readonly<Record<string, string>> = {
  heads: "let the node write to heads/ in its data folder",
  state_file: "make room for projections/ in the node's data folder",
  audit_index: "make room for projections/ in the node's data folder",
};

function checkReadiness({ ok, lag_events }: Ready): Finding {
  if (ok) return readiness.ok("the node has caught up, and its store takes commits");
  if (lag_events > 0)
    return readiness.fail(`the node is ${lag_events} events behind its store`, "wait for it to catch up");
  const cure = 'unless it is starting or stopping, check its store and disk; its log has the cause under "not ready"';
  return readiness.fail("the node is not ready", cure);
}

function checkLedgers({ ledgers_stopped }: Ready): Finding {
  if (ledgers_stopped === 0) return ledgers.ok("none is stopped");
  const cure = "`txco tenant list` names them, and the node's log the cause; put the store right, or restore it";
  return ledgers.fail(`the node cannot trust ${ledgers_stopped} of its ledgers, and has stopped them`, cure);
}

function checkReactors({ reactors_failing }: Ready): readonly Finding[] {
  const inLog = 'the node\'s log has the cause under "a reactor failed"';
  const problems = reactors_failing.map((name) =>
    reactors.fail(`the background job ${name} is failing`, `${reactorCures[name] ?? "check the store"}; ${inLog}`),
  );
  return reactors.okUnless(problems, "no background job is failing");
}

/** Behind a load balancer, this is whichever node answers. */
export async function checkHealth(endpoint: Endpoint): Promise<Finding[]> {
  try {
    const answer = await exchange(endpoint, "/readyz", { method: "GET", signal: AbortSignal.timeout(answerMsMax) });
    const ready = readyAnswer.parse(jsonOf(answer));
    return [checkReadiness(ready), checkLedgers(ready), ...checkReactors(ready)];
  } catch {
    return [readiness.fail("/readyz gave no answer of a chassis", "check the node's store, and any proxy on the way")];
  }
}
