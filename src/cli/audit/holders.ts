import type { Command } from "commander";
import type { Holder, HoldersAnswer, PrincipalActor } from "../../audit/answers.js";
import { neededInWords } from "../../audit/approval-record.js";
import { withAdminsOnce } from "../../wording/admins-once.js";
import { counted } from "../../wording/counts.js";
import { usageError } from "../io/errors.js";
import { type Column, printLine } from "../io/output.js";
import { act, addListCommand, type Session } from "../session.js";
import { type Filters, filtering, noteStandpoint } from "./options.js";
import { kindWithVerb, peopleAndWorkloads, printSection } from "./sections.js";

const subjects = ["secret", "capability", "lease", "principal", "credential", "person", "stack"] as const;

type Options = Filters<(typeof subjects)[number] | "at"> & { format?: string };

const namedRunsMax = 3;

function couldOpen({ live_run_grants: grants, live_run_grant_count: count }: Holder): string {
  const runs = grants.slice(0, namedRunsMax).map(({ run, exhausted }) => (exhausted ? `${run} (spent)` : run));
  return [...runs, ...(count > runs.length ? [`${count - runs.length} more`] : [])].join(", ");
}

function remark({ since, disabled, handed, used, caused, approval, unrevoked_leases: leases }: Holder): string {
  const overridden = (used ?? handed)?.without_standing;
  const unheld = overridden ? [`${overridden} allowed by a rule with no standing grant`] : [];
  const cutOff = disabled || since === null;
  return [
    ...(disabled ? ["disabled"] : []),
    ...(used ? [`used in ${counted(used.count, "request")}`] : []),
    ...(used && handed ? ["an origin echoed it"] : []),
    ...(approval ? [neededInWords(approval)] : []),
    ...unheld,
    ...(leases ? [`${leases} ${leases === 1 ? "lease is" : "leases are"} not revoked`] : []),
    ...(caused ? [`its capability calls led to ${counted(caused.count, "use")}`] : []),
    ...(cutOff && handed?.versions.some(({ rotate }) => rotate) ? ["the value is still in use"] : []),
  ].join("; ");
}

function ungrantedHolder(use: HoldersAnswer["rule_uses" | "feed_uses" | "manager_uses"][number]): Holder {
  const { name, handed } = use;
  const principal =
    "rule" in use
      ? `the rule ${use.rule}`
      : "feed" in use
        ? `the feed ${use.feed}, for ${use.target}`
        : `the chassis, for leases at ${use.target}`;
  const ungranted = {
    since: null,
    standing_grant: null,
    disabled: false,
    person: handed.person,
    people: handed.people,
    live_run_grant_count: 0,
    live_run_grants: [],
  };
  return { principal, kind: "secret", name, ...ungranted, handed };
}

const columns: Column<Holder>[] = [
  { header: "PRINCIPAL", value: (holder) => holder.principal },
  { header: "KIND", value: kindWithVerb },
  { header: "NAME", value: (holder) => holder.name },
  { header: "STANDING SINCE", value: (holder) => holder.since ?? "none" },
  { header: "LIVE RUNS", value: couldOpen },
  { header: "HANDED", value: (holder) => holder.handed?.count ?? 0 },
  { header: "LAST HANDED", value: (holder) => holder.handed?.last_at },
  { header: "REASON", value: (holder) => holder.standing_grant?.reason },
  { header: "NOTE", value: remark },
  { header: "HANDED TO", value: ({ handed }) => (handed ? peopleAndWorkloads(handed) : "") },
];

function actorRemark({ kind, people, credentials, role, issuer, idp_group, needs_approval }: PrincipalActor): string {
  return [
    ...(role ? ["an operator"] : []),
    ...(kind === "group" ? [people.join(", ") || "nobody by name"] : []),
    ...(idp_group === undefined ? [] : [`anyone whom ${issuer} puts in ${JSON.stringify(idp_group)}`]),
    ...(kind === "admin" ? [credentials.join(", ")] : []),
    ...(needs_approval ? [`needs approval for ${needs_approval.join(", ")}`] : []),
  ]
    .filter(Boolean)
    .join("; ");
}

const actorColumns: Column<PrincipalActor>[] = [
  { header: "AS", value: (actor) => actor.principal },
  { header: "WHO", value: (actor) => actor.name },
  { header: "SANDBOXES", value: (actor) => actor.sandboxes?.join(", ") ?? "any" },
  { header: "UNTIL", value: (actor) => actor.until },
  { header: "ENTRY", value: (actor) => actor.entry },
  { header: "NOTE", value: actorRemark },
];

async function holders(session: Session, { format: _format, ...params }: Options): Promise<void> {
  if (subjects.every((name) => params[name] === undefined)) {
    throw usageError(
      "say whose or which: give --secret, --capability, --lease, --principal, --credential, --person or --stack",
    );
  }
  const answer = await session.client.call("audit/holders", params);
  if (session.json) return session.record(answer);
  await session.list(
    [
      ...answer.items,
      ...answer.others,
      ...[...answer.rule_uses, ...answer.feed_uses, ...answer.manager_uses].map(ungrantedHolder),
    ],
    columns,
    "No holders.",
  );
  if (session.format === "table" && answer.actors.length > 0) {
    await printLine("");
    await printSection("Who could act as them:", withAdminsOnce(answer.actors, "any"), actorColumns);
  }
  noteStandpoint(answer);
}

export function holdersCommand(audit: Command): void {
  const description = "show who might be handed something, who could open it, and who was handed it";
  const command = addListCommand(audit, "holders", description, "txco audit holders --secret GITHUB_PAT --at 30d");
  filtering(command, ...subjects, "at").action(act(holders));
}
