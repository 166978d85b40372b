import { type Command, Option } from "commander";
import type { ResourceKind } from "../../events/names.js";
import type { OpResult } from "../../server/features.js";
import type { Column } from "../io/output.js";
import { act, addCommand, addListCommand } from "../session.js";
import { type AsStack, stackOption } from "./principal.js";

interface Selection extends AsStack {
  principal?: string;
  kind?: ResourceKind;
  name?: string;
  id?: string;
  reason?: string;
  includeRevoked?: boolean;
}

const columns: Column<OpResult<"grant/list">["items"][number]>[] = [
  { header: "ID", value: (grant) => grant.id },
  { header: "PRINCIPAL", value: (grant) => grant.principal },
  { header: "KIND", value: (grant) => grant.kind },
  { header: "NAME", value: (grant) => grant.name },
  { header: "CREATED", value: (grant) => grant.created_at },
  { header: "REVOKED", value: (grant) => grant.revoked_at },
  { header: "REASON", value: (grant) => grant.reason },
];

function selecting(command: Command, mandatory = false): Command {
  const options = [
    new Option("--principal <principal>", "who holds it"),
    new Option("--kind <kind>", "what the name is").choices(["secret", "capability"]),
    new Option("--name <name>", "the secret's or capability's name"),
  ];
  for (const option of options) command.addOption(option.makeOptionMandatory(mandatory));
  return command.addOption(stackOption());
}

export function grantCommands(program: Command): void {
  const grant = addCommand(program, "grant", "manage what a principal may ever be handed", "txco grant list");
  const example = "--stack release --principal service:release --kind secret --name GITHUB_PAT";

  selecting(addCommand(grant, "put", "give a standing grant", `txco grant put ${example}`), true)
    .option("--reason <text>", "a ticket or justification, for auditors")
    .action(
      act(async (session, { stack, ...params }: AsStack & { principal: string; kind: ResourceKind; name: string }) =>
        session.record(await session.client.call("grant/put", params, { stack })),
      ),
    );

  selecting(addListCommand(grant, "list", "list standing grants", "txco grant list --stack release"))
    .option("--include-revoked", "revoked ones too")
    .action(
      act(async (session, { stack, principal, kind, name, includeRevoked: include_revoked }: Selection) => {
        const result =
          principal === undefined && name === undefined
            ? await session.client.call("grant/inventory", { kind, include_revoked }, { stack })
            : await session.client.call("grant/list", { principal, kind, name, include_revoked }, { stack });
        await session.listResult(result, columns, "No standing grants. Give one with: txco grant put");
      }),
    );

  selecting(addCommand(grant, "revoke", "take a standing grant away", `txco grant revoke ${example}`))
    .option("--id <id>", "the grant, instead of --kind and --name")
    .option("--reason <text>", "a ticket or justification, for auditors")
    .action(
      act(async (session, { stack, ...params }: Selection) =>
        session.record(await session.client.call("grant/revoke", params, { stack })),
      ),
    );
}
