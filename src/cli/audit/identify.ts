import type { Command } from "commander";
import type { IdentifyAnswer } from "../../audit/answers.js";
import { pasteBytesMax } from "../../audit/paste/limits.js";
import type { Column } from "../io/output.js";
import { readSecretValue } from "../io/secret-input.js";
import { act, addListCommand, note, type Session } from "../session.js";

const columns: Column<IdentifyAnswer["items"][number]>[] = [
  { header: "SECRET", value: (item) => item.secret },
  { header: "SCOPE", value: (item) => item.scope },
  { header: "VERSION", value: (item) => item.version || undefined },
  { header: "STATUS", value: (item) => item.status },
  { header: "STORED", value: (item) => item.stored_at },
  { header: "RETIRED", value: (item) => item.retired_at },
];

const leaseColumns: typeof columns = [
  { header: "LEASE", value: (item) => item.lease?.name },
  { header: "FOUND", value: (item) => item.found },
  { header: "PRINCIPAL", value: (item) => item.lease?.principal },
  { header: "RUN", value: (item) => item.lease?.run },
  { header: "GRANT", value: (item) => item.lease?.grant },
];

async function identify(session: Session, { file }: { file?: string }): Promise<void> {
  const { client } = session;
  const value = await readSecretValue({ file, prompt: "Leaked value: ", bytesMax: pasteBytesMax });
  const answer = await client.call("audit/identify", { value_base64: value.toString("base64") });
  const shown = answer.items.some(({ lease }) => lease) ? [...columns, ...leaseColumns] : columns;
  await session.listResult(answer, shown, "No value of this tenant's secrets was found in it.");
  if (!session.json) for (const line of answer.not_searched) note(`Not searched: ${line}`);
}

export function identifyCommand(audit: Command): void {
  const description = "name the secrets and leases whose values are in the text on stdin (admin)";
  addListCommand(audit, "identify", description, "txco audit identify < leaked.txt")
    .option("--file <file>", "read the text from this file")
    .action(act(identify));
}
