import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand } from "../session.js";
import { printWithWarnings } from "../warnings.js";
import { offboard } from "./offboarding.js";

const columns: Column<OpResult<"person/show">>[] = [
  { header: "HANDLE", value: (person) => person.handle },
  { header: "NAME", value: (person) => (person.erased_at ? "(erased)" : person.name) },
  { header: "EMAIL", value: (person) => person.email },
  { header: "STATUS", value: (person) => person.status },
  { header: "SIGNS IN AT", value: (person) => person.linked_to },
  { header: "GROUPS", value: (person) => person.groups.join(", ") },
  { header: "ROLES", value: (person) => person.roles.join(", ") },
];

export function personCommands(program: Command): void {
  const people = addCommand(
    program,
    "person",
    "add, list and offboard the people whom access files name",
    "txco person list",
  );
  addCommand(
    people,
    "add <handle>",
    "add a person; their first sign-in with this email links their account",
    'txco person add kim --email kim@example.com --name "Kim Lee"',
  )
    .option("--email <address>", "their email at the identity provider")
    .option("--name <name>", "the name to show in reviews")
    .action(
      act(async (session, profile: { email?: string; name?: string }, handle: string) =>
        session.record(await session.client.call("person/add", { handle, ...profile })),
      ),
    );
  addListCommand(people, "list", "list the tenant's people", "txco person list").action(
    act(async (session) =>
      session.listResult(
        await session.client.call("person/list", {}),
        columns,
        "No people. Add one with: txco person add HANDLE",
      ),
    ),
  );
  addCommand(
    people,
    "link <person> <issuer> <value>",
    "say who a value of an issuer's person_claim is, so that they cannot approve what they start",
    "txco person link kim github 583231",
  ).action(
    act(async (session, _options, person: string, issuer: string, value: string) =>
      session.record(await session.client.call("person/link", { person, issuer, value })),
    ),
  );
  const named = (verb: string, description: string): Command =>
    addCommand(people, `${verb} <person>`, `${description}, by handle or email`, `txco person ${verb} kim`);
  named("show", "show a person, and where the files name them").action(
    act(async (session, _options, person: string) =>
      session.record(await session.client.call("person/show", { person })),
    ),
  );
  named("disable", "end all of a person's access, and list what to rotate").action(act(offboard));
  named("erase", "erase a person's email and name for good").action(
    act(async (session, _options, person: string) =>
      printWithWarnings(session, await session.client.call("person/erase", { person })),
    ),
  );
  named("enable", "let a disabled person sign in again").action(
    act(async (session, _options, person: string) =>
      session.record(await session.client.call("person/enable", { person })),
    ),
  );
}
