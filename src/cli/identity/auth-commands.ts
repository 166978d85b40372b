import { type Command, Option } from "commander";
import type { Role } from "../../events/fields.js";
import type { NodeClass } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import { nodeClassOption } from "../grants/delegate-commands.js";
import { wholeSeconds } from "../io/durations.js";
import { usageError } from "../io/errors.js";
import type { Column } from "../io/output.js";
import { secretsCommands } from "../secrets/secrets-commands.js";
import { act, addCommand, addListCommand, commaList, note } from "../session.js";

interface CreateOptions {
  role?: Role;
  person?: string;
  stack?: string;
  principal?: string;
  allow?: string[];
  nodeClass?: NodeClass;
  label?: string;
  ttl?: number;
}

const columns: Column<OpResult<"token/list">["items"][number]>[] = [
  { header: "ID", value: (token) => token.id },
  { header: "ROLE", value: (token) => token.role },
  { header: "STACK", value: (token) => token.stack },
  { header: "PRINCIPAL", value: (token) => token.principal },
  { header: "LIVE", value: (token) => token.live },
  { header: "EXPIRES", value: (token) => token.expires_at },
  { header: "LABEL", value: (token) => token.label },
  { header: "PERSON", value: (token) => token.person },
  { header: "ISSUER", value: (token) => token.issuer },
];

export function authCommands(program: Command): void {
  const auth = addCommand(program, "auth", "manage credentials for the API", "txco auth token list");
  secretsCommands(addCommand(auth, "tenant", "the long form of `txco secrets`", "txco auth tenant secrets list"));

  const token = addCommand(auth, "token", "make, list and revoke credentials", "txco auth token list");
  const example = "txco auth token create --role runner --stack release --principal service:release --allow github";
  addCommand(token, "create", "make a credential; its token is shown once", example)
    .addOption(
      new Option("--role <role>", "what it may do").choices([
        "admin",
        "operator",
        "auditor",
        "stack",
        "runner",
        "person",
      ]),
    )
    .option("--person <handle>", "make a personal credential, which may do what the files give this person")
    .option("--stack <name>", "the stack that a stack or runner credential acts as")
    .option("--principal <principal>", "the one principal that a runner mints for")
    .option("--allow <sandboxes>", "the sandboxes that a runner may mint with", commaList)
    .addOption(nodeClassOption("the highest class that a runner may claim (default: unreviewed)"))
    .option("--label <text>", "what it is for")
    .option("--ttl <duration>", "how long it lasts (default: until revoked)", wholeSeconds)
    .action(
      act(async (session, { nodeClass, ...terms }: CreateOptions) => {
        if (terms.role === undefined && terms.person === undefined) throw usageError("give --role, or --person");
        session.record(await session.client.call("token/create", { ...terms, node_class: nodeClass }));
        if (!session.json) note("The token is shown only this once. Give it to its user as TXCO_TOKEN.");
      }),
    );

  addListCommand(token, "list", "list credentials, without their tokens", "txco auth token list").action(
    act(async (session) => session.listResult(await session.client.call("token/list", {}), columns, "No credentials.")),
  );

  const description = "revoke a credential, and the run grants that it minted";
  addCommand(token, "revoke <id>", description, "txco auth token revoke tok_0mjlq2x4c").action(
    act(async (session, _options, id: string) => session.record(await session.client.call("token/revoke", { id }))),
  );
}
