import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { txco } from "../support/processes.js";
import { mintToken } from "../support/release.js";
import { scratch } from "../support/scratch.js";

const openingsAtOnce = 50;

export function copyOf(folder) {
  const copy = join(scratch(), "copy");
  cpSync(folder, copy, { recursive: true });
  return copy;
}

/** Changes the embedded store as someone with write access to the file could. */
export function alterStore(data, change) {
  const db = new Database(join(data, "ledger.db"));
  db.exec("DROP TRIGGER IF EXISTS events_no_update; DROP TRIGGER IF EXISTS events_no_delete");
  change(db);
  db.close();
}

export function rewrite(file, change) {
  writeFileSync(file, change(readFileSync(file, "utf8")));
}

export const linesOf = (folder) => readFileSync(join(folder, "events.jsonl"), "utf8").trimEnd().split("\n");

/** Runs `txco ledger verify --json` with a data folder that holds nothing, unless `data` names one. */
export async function verify(args, data = scratch()) {
  const { code, stdout, stderr } = await txco(["ledger", "verify", "--json", ...args], { env: { TXCO_DATA: data } });
  return { code, stderr, ...JSON.parse(stdout) };
}

export async function release(client, times) {
  const { token } = await mintToken(client, { budget: 1000 });
  for (let left = times; left > 0; left -= openingsAtOnce) {
    await Promise.all(Array.from({ length: Math.min(left, openingsAtOnce) }, () => client.open(token, ["github"])));
  }
}

export async function auditorOf(node, tenant = "default") {
  const { token } = await node.clientFor({ tenant }).call("token/create", { role: "auditor" });
  return { token, client: node.clientFor({ token, tenant }), env: { TXCO_URL: node.url, TXCO_TOKEN: token } };
}
