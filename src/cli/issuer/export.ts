import { mkdir } from "node:fs/promises";
import { dirname, join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { issuerPaths } from "../../features/issuer/documents.js";
import { saving } from "../ledger/saving.js";
import type { Session } from "../session.js";

/** Each file is replaced whole, since a web server may be reading the folder. */
async function write(file: string, document: object): Promise<string> {
  await mkdir(dirname(file), { recursive: true });
  await writeFileAtomic(file, `${JSON.stringify(document, undefined, 2)}\n`);
  return file;
}

export async function exportIssuer(session: Session, out: string): Promise<void> {
  const { client } = session;
  const { issuer, discovery, jwks } = await client.call("issuer/show", {});
  const paths = issuerPaths(client.tenant);
  const written = Promise.all([write(join(out, paths.discovery), discovery), write(join(out, paths.jwks), jwks)]);
  const [discovery_file, jwks_file] = await saving(client, out, written);
  session.record({ issuer, discovery_file, jwks_file });
}
