import type { ControlReason } from "../../events/agents/controls.js";
import type { LedgerEvent } from "../../events/index.js";
import type { Control } from "../../projections/agents/controls.js";
import { sendersOf } from "../../projections/agents/senders.js";
import { required } from "../../projections/table.js";
import { quote } from "../../sandbox-cli/shell.js";
import { subjects } from "../index/fold-changes.js";
import { storyOf } from "../story/index.js";
import { failed, fixesIn, type Past, passed, txco } from "./past.js";
import type { Check, Explanation, Fix } from "./shapes.js";

type Outcome = LedgerEvent<"ControlRequested" | "ControlAuthorized" | "ControlRefused">;
type Finding = ControlReason | "expired";
type Evidence = "spawn" | "revocation" | "target" | "mode";

interface Guard {
  readonly name: string;
  readonly holds: string;
  readonly fails: { readonly [Reason in Finding]?: string };
  readonly evidence?: Evidence;
  /** What to do instead, where asking again cannot help. */
  readonly local?: true;
}

/** In the deciders' order, so that each guard before the one that a reason names is known to have held. */
const admission: readonly Guard[] = [
  {
    name: "replay key",
    holds: "the seat had not used it",
    fails: { replayed: "the seat had used it for another control" },
  },
  {
    name: "operation",
    holds: "it is lifecycle.despawn, version 1",
    fails: { unknown_operation: "only lifecycle.despawn, version 1, exists" },
  },
  {
    name: "controller",
    holds: "the seat had spawned the worker",
    fails: { not_controller: "the seat had not spawned a worker of that name" },
    evidence: "spawn",
    local: true,
  },
  {
    name: "generation",
    holds: "it was the worker's latest",
    fails: { stale_generation: "it was not the worker's latest" },
    evidence: "spawn",
  },
  { name: "capability", holds: "that spawn's was shown", fails: { bad_capability: "that spawn's was not shown" } },
];

const recheck: readonly Guard[] = [
  {
    name: "fence",
    holds: "the controller's registration stood",
    fails: { controller_revoked: "the controller's registration had ended" },
    evidence: "revocation",
    local: true,
  },
  {
    name: "target",
    holds: "the worker was active",
    fails: {
      target_gone: "the worker had ended",
      target_not_ready: "the worker was not ready",
      target_reserved: "another control had reserved the worker",
    },
    evidence: "target",
  },
  {
    name: "epoch",
    holds: "it was the team's",
    fails: { stale_epoch: "the team's mode had changed" },
    evidence: "mode",
  },
  { name: "expiry", holds: "the control had not expired", fails: { expired: "the control had expired" } },
];

const room: Guard = {
  name: "room",
  holds: "the worker had few open controls",
  fails: { too_many: "the worker had too many open controls" },
};

const onHost: readonly Guard[] = [
  {
    name: "origin",
    holds: "the host's key signed it, or the spawn allowed other hosts",
    fails: { not_local: "the host's key did not sign it, and the spawn allowed no other host" },
    evidence: "spawn",
    local: true,
  },
  {
    name: "placement",
    holds: "the watcher found the worker in place",
    fails: { stale_placement: "the watcher did not find the worker in place" },
    local: true,
  },
];

function guardsOf({ type, data }: Outcome): readonly Guard[] {
  if (type === "ControlRequested") return [...admission, ...recheck, room];
  return data.findings === undefined ? recheck : [...recheck, ...onHost];
}

async function evidenceOf(past: Past, { request }: Control): Promise<Record<Evidence, LedgerEvent | undefined>> {
  const spawn = await past.last<"SpawnStarted">(subjects.spawn(request));
  return {
    spawn,
    revocation: spawn && (await past.last(subjects.controller({ team: request.team, ...spawn.data.controller }))),
    target: await past.last(subjects.worker(request)),
    mode: await past.last(subjects.team(request.team)),
  };
}

function fixFor(past: Past, { local }: Guard, { request }: Control): Fix {
  const target = [request.team, request.agent].map((name) => (/^[\w.-]+$/.test(name) ? name : quote(name))).join(" ");
  return local
    ? { text: "If it has to end, end it on its own host.", command: txco(past, `agent despawn --force ${target}`) }
    : {
        text: "See where the worker stands, and submit a new control if it still runs.",
        command: txco(past, `agent status ${target}`),
      };
}

async function checksOf(
  past: Past,
  outcome: Outcome,
  control: Control,
  finding: Finding | undefined,
): Promise<Check[]> {
  const evidence = await evidenceOf(past, control);
  const checks: Check[] = [];
  for (const guard of guardsOf(outcome)) {
    const causes = [guard.evidence && evidence[guard.evidence]];
    const failure = finding && guard.fails[finding];
    if (failure !== undefined) return [...checks, failed(guard.name, failure, causes, fixFor(past, guard, control))];
    checks.push(passed(guard.name, guard.holds, causes));
  }
  return checks;
}

/** Says what became of the control too, since its later steps are in other requests. */
export async function explainControl(past: Past, outcome: Outcome): Promise<Explanation> {
  const { type, data, position, at } = outcome;
  const control = required(past.today.controls, data.control);
  const finding = type === "ControlAuthorized" || data.state === "pending" ? undefined : (data.reason ?? "expired");
  const checks = await checksOf(past, outcome, control, finding);
  const later = await Promise.all(
    control.steps.filter((step) => step.position > position).map((step) => past.at(step.position)),
  );
  const senders = sendersOf(past.today, control).map((name) => `${JSON.stringify(name)}, `);
  const sent = `It was sent by ${senders.join("")}the seat ${control.issuer}.`;
  return {
    kind: type === "ControlRequested" ? "control" : "authorization",
    position,
    at,
    summary: storyOf(outcome),
    verdict: finding === undefined ? "allow" : "refuse",
    reason: finding,
    checks,
    requests: [],
    outcome: [sent, ...later.flatMap((event) => (event ? `Then ${storyOf(event)} (@${event.position}).` : []))],
    fixes: fixesIn(checks),
  };
}
