import { type Command, Option } from "commander";
import type { ResourceKind } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { uninterrupted } from "../io/uninterrupted.js";
import { act, addCommand, addListCommand, commaList, type Session } from "../session.js";
import { putGrants, type Resource } from "./put-grants.js";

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
  { header: "VERBS", value: (grant) => grant.verbs.join(",") },
  { header: "CREATED", value: (grant) => grant.created_at },
  { header: "REVOKED", value: (grant) => grant.revoked_at },
  { header: "REASON", value: (grant) => grant.reason },
];

interface PutOptions extends AsStack {
  principal: string;
  kind?: ResourceKind;
  name?: string[];
  secret?: string[];
  capability?: string[];
  lease?: string[];
  verb?: string[];
  reason?: string;
}

const kindOption = (): Option =>
  new Option("--kind <kind>", "what the name is").choices(["secret", "capability", "lease"]);

function selecting(command: Command): Command {
  return command
    .option("--principal <principal>", "who holds it")
    .addOption(kindOption())
    .option("--name <name>", "the secret's, source's or capability's name")
    .addOption(stackOption());
}

function resourcesOf({ kind, name, secret, capability, lease, verb }: PutOptions): Resource[] {
  // Beside a secret, the verbs are the secret's.
  const verbsOf = (each: ResourceKind): string[] | undefined =>
    each === "secret" || (kind !== "secret" && secret === undefined) ? verb : undefined;
  const of = (kind: ResourceKind, names: string[] = []): Resource[] =>
    names.map((name) => ({ kind, name, verbs: verbsOf(kind) }));
  const resources = [
    ...(kind ? of(kind, name) : []),
    ...of("secret", secret),
    ...of("capability", capability),
    ...of("lease", lease),
  ];
  if (resources.length === 0 || (kind === undefined) !== (name === undefined)) {
    throw usageError("say what to grant, with --secret, --lease, --capability, or both --kind and --name");
  }
  return resources;
}

async function put(session: Session, options: PutOptions): Promise<void> {
  const resources = resourcesOf(options);
  await uninterrupted(async () => {
    const items = await putGrants(session.client, options, resources);
    const [first, second] = items;
    if (first !== undefined && second === undefined) return session.record(first);
    await session.listResult({ count: items.length, items }, columns, "");
  });
}

export function grantCommands(program: Command): void {
  const grant = addCommand(program, "grant", "manage what a principal may ever be handed", "txco grant list");
  const example = "--stack release --principal service:release --kind secret --name GITHUB_PAT";

  addCommand(grant, "put", "give standing grants, all of them or none", `txco grant put ${example}`)
    .requiredOption("--principal <principal>", "who holds them")
    .addOption(kindOption())
    .option("--name <names>", "the names, all of that kind", commaList)
    .option("--secret <names>", "short for --kind secret --name", commaList)
    .option("--lease <names>", "short for --kind lease --name", commaList)
    .option("--capability <names>", "short for --kind capability --name", commaList)
    .option("--verb <verbs>", "for secrets: release (the default), use through a sandbox's network, or both", commaList)
    .addOption(stackOption())
    .option("--reason <text>", "a ticket or justification, for auditors")
    .action(act(put));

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
