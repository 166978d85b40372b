import type { Command } from "commander";
import type { IdentifyAnswer } from "../../audit/answers.js";
import type { Column } from "../io/output.js";
import { readSecretValue } from "../io/secret-input.js";
import { act, addListCommand, type Session } from "../session.js";

const columns: Column<IdentifyAnswer["items"][number]>[] = [
  { header: "SECRET", value: (item) => item.secret },
  { header: "SCOPE", value: (item) => item.scope },
  { header: "VERSION", value: (item) => item.version },
  { header: "STATUS", value: (item) => item.status },
  { header: "STORED", value: (item) => item.stored_at },
  { header: "RETIRED", value: (item) => item.retired_at },
];

async function identify(session: Session, { file }: { file?: string }): Promise<void> {
  const { client } = session;
  const value = await readSecretValue({ file, prompt: "Leaked value: " });
  const answer = await client.call("audit/identify", { value_base64: value.toString("base64") });
  await session.listResult(answer, columns, "No secret of this tenant has ever had that value.");
}

export function identifyCommand(audit: Command): void {
  const description = "name the secret and version that a leaked value on stdin belongs to (admin)";
  addListCommand(audit, "identify", description, "txco audit identify < leaked.txt")
    .option("--file <file>", "read the value from this file")
    .action(act(identify));
}
