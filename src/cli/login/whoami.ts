import type { OpResult } from "../../server/api.js";
import { type Column, printLine } from "../io/output.js";
import type { Session } from "../session.js";

const columns: Column<OpResult<"person/whoami">["may_run"][number]>[] = [
  { header: "STACK", value: (choice) => choice.stack },
  { header: "PRINCIPAL", value: (choice) => choice.principal },
  { header: "SANDBOXES", value: (choice) => choice.sandboxes.join(", ") },
  { header: "CLASS", value: (choice) => choice.node_class },
  { header: "TTL", value: (choice) => choice.ttl && `${choice.ttl}s` },
  { header: "BUDGET", value: (choice) => choice.budget },
  { header: "UNTIL", value: (choice) => choice.until },
];

export async function whoami(session: Session): Promise<void> {
  const { client, credential } = session;
  const answer = { url: client.url, ...(await client.call("person/whoami", {})), from: credential.source };
  if (session.json) return session.record(answer);

  const { may_run, claims, tenant_suspended, ...facts } = answer;
  const known = Object.entries({ ...facts, claims: claims?.map(({ name, value }) => `${name}=${value}`) });
  session.record(Object.fromEntries(known.filter(([, value]) => value?.length)));
  await printLine("");
  if (tenant_suspended) await printLine("This tenant is suspended, so nothing is handed over.");
  if (may_run.length > 0) await printLine("You may run, with: txco run --stack STACK --sandbox NAME -- PROGRAM");
  await session.list(may_run, columns, "You may run nothing. A stack's ACCESS.yaml says who may.");
}
