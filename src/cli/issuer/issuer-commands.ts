import type { Command } from "commander";
import type { OpResult } from "../../server/api.js";
import type { Column } from "../io/output.js";
import { act, addCommand, note, type Session } from "../session.js";

type IssuerView = OpResult<"issuer/show">;

const columns: Column<IssuerView["keys"][number]>[] = [
  { header: "KEY", value: (key) => key.kid },
  { header: "STATE", value: (key) => key.state },
  { header: "PUBLISHED UNTIL", value: (key) => key.published_until },
];

async function print(session: Session, view: IssuerView): Promise<void> {
  if (session.json) return session.record(view);
  session.record({ issuer: view.issuer });
  await session.list(view.keys, columns, "");
}

export function issuerCommands(program: Command): void {
  const issuer = addCommand(program, "issuer", "manage the OIDC issuer of identity tokens", "txco issuer show");

  addCommand(issuer, "show", "show the issuer's URL and keys, which the first use makes", "txco issuer show").action(
    act(async (session) => print(session, await session.client.call("issuer/show", {}))),
  );

  addCommand(
    issuer,
    "export",
    "write discovery and the public keys, for static hosting",
    "txco issuer export --out site",
  )
    .requiredOption("--out <dir>", "the folder that is served at --issuer-url")
    .action(act(async (session, { out }: { out: string }) => (await import("./export.js")).exportIssuer(session, out)));

  const replacing = "withdraw every key and make new ones, so that no earlier token verifies";
  addCommand(issuer, "replace-keys", replacing, "txco issuer replace-keys --tenant acme").action(
    act(async (session) => {
      await print(session, await session.client.call("issuer/replace-keys", {}));
      note("Verifiers trust the old keys until they fetch these. If you host an export, export and upload it now.");
    }),
  );
}
