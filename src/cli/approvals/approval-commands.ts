import { type Command, Option } from "commander";
import type { OpParams, OpResult } from "../../server/api.js";
import { approvalPage, votesInWords } from "../../wording/approval-page.js";
import type { Column } from "../io/output.js";
import { paged } from "../io/paged.js";
import { act, addCommand, addListCommand, type Session } from "../session.js";

type Summary = OpResult<"approval/approve">;
type Filter = Pick<OpParams<"approval/list">, "state">;
type Ballot = Omit<OpParams<"approval/approve">, "id">;

const states: readonly Summary["state"][] = ["pending", "approved", "denied", "expired", "cancelled", "used"];

const columns: Column<Summary>[] = [
  { header: "ID", value: (approval) => approval.id },
  { header: "STATE", value: (approval) => approval.state },
  { header: "VOTES", value: votesInWords },
  { header: "ASKED BY", value: (approval) => approval.requested_by },
  { header: "PRINCIPAL", value: (approval) => approval.principal },
  { header: "EXPIRES", value: (approval) => approval.expires_at },
  { header: "ASKS TO", value: (approval) => approval.summary },
];

function approvals({ client }: Session, { state }: Filter): AsyncGenerator<Summary> {
  return paged((after) => client.call("approval/list", { state, after }));
}

function printOutcome(session: Session, approval: Summary): void {
  const { id, state, summary, expires_at } = approval;
  session.record(session.json ? approval : { id, state, asks_to: summary, votes: votesInWords(approval), expires_at });
}

export function approvalCommands(program: Command): void {
  const group = addCommand(program, "approval", "see and vote on requests that wait for people", "txco approval list");
  addListCommand(
    group,
    "list",
    "list the approvals that you asked for, may vote on or may review, newest first",
    "txco approval list --state pending",
  )
    .addOption(new Option("--state <state>", "only those in this state").choices(states))
    .action(act((session, filter: Filter) => session.list(approvals(session, filter), columns, "No approvals.")));

  const named = (verb: string, description: string): Command =>
    addCommand(group, `${verb} <id>`, description, `txco approval ${verb} apr_01J9ZK3V7Q`);
  named("show", "show all that an approval is bound to, and its votes").action(
    act(async (session, _options, id: string) => {
      const approval = await session.client.call("approval/show", { id });
      session.record(session.json ? approval : approvalPage(approval));
    }),
  );
  for (const [verb, description] of [
    ["approve", "vote for a request"],
    ["deny", "vote against a request, which ends it"],
  ] as const) {
    named(verb, description)
      .option("--reason <text>", "why; it is kept sealed, and the requester can read it")
      .option("--digest <digest>", "vote only if the request has this digest, as `show` gave it")
      .action(
        act(async (session, { reason, digest }: Ballot, id: string) =>
          printOutcome(session, await session.client.call(`approval/${verb}`, { id, reason, digest })),
        ),
      );
  }
  named("cancel", "withdraw a request, as its requester or an operator").action(
    act(async (session, _options, id: string) =>
      printOutcome(session, await session.client.call("approval/cancel", { id })),
    ),
  );
}
