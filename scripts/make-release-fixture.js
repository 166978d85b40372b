// Has an earlier release write a data folder, a PostgreSQL store and a backup, for test/upgrade.test.ts to start on.
// It names the modules of 0.1.0's build. Run it with tsx, which loads the tests' throw-away PostgreSQL.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { atEnd, cleanUp } from "../test/support/clean-up.js";
import { program, startPostgres } from "../test/support/postgres.js";
import { mintToken, setUpRelease, stack } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { refused } from "./fixture/steps.js";

const [checkout, folder] = process.argv.slice(2);
if (folder === undefined || existsSync(folder) || !existsSync(join(checkout, "dist"))) {
  console.error("Name a built checkout of the release, and a folder that does not exist yet:");
  console.error("  npx tsx scripts/make-release-fixture.js CHECKOUT test/fixtures/NAME");
  process.exit(2);
}

const run = promisify(execFile);
const released = (module) => import(pathToFileURL(resolve(checkout, "dist", module)));
const { TxcoClient } = await released("client/index.js");
const { settingsSchema } = await released("chassis/settings.js");
const { serve } = await released("server/serve.js");
const { version } = await released("system/version.js");
const at = "2026-03-02T10:00:00Z";

const readme = `# What version ${version} left behind

Never regenerate or edit these files: they stand for what users have stored. \`scripts/make-release-fixture.js\` had that
release write them, with its clock at ${at}. Every key, token and value here is a throw-away.

| Path | Is |
|---|---|
| \`sqlite/data\` | A whole data folder, with its state files, audit index and \`client.json\` |
| \`sqlite/backup\` | A backup of it |
| \`postgres/data\`, \`postgres/dump.sql\` | The data folder of a node on PostgreSQL, without state files, and its database. \`heads/store\` names a server that is gone |
| \`*/known.json\` | The tokens that were handed out, and what that release answered last |
`;

/** Leaves work in progress: a run grant with one use left, a revoked one, and credentials. */
async function addHistory(connect, token) {
  const admin = connect(token);
  await admin.call("tenant/create", { name: "acme" });
  await setUpRelease(admin, {
    secrets: { GITHUB_PAT: "value-before-the-upgrade" },
    stacks: { _grant: { "100/closed.txcl": 'WHEN @grant.run == "closed" EMIT @grant.res.allow = false' } },
  });
  const [live, revoked] = [await mintToken(admin, { budget: 2, ttl: 3600 }), await mintToken(admin, { ttl: 3600 })];
  for (const each of [live, revoked]) await admin.open(each.token, ["github"]);
  await admin.call("delegate/revoke", { id: revoked.grant.id }, { stack });
  await refused(admin.open(revoked.token, ["github"]));
  const auditor = await admin.call("token/create", { role: "auditor" });
  return {
    at,
    tokens: { admin: token, auditor: auditor.token, live: live.token, revoked: revoked.token },
    releases: await connect(auditor.token).call("audit/releases", { secret: "GITHUB_PAT" }),
    checkpoint: await admin.call("ledger/checkpoint", {}),
  };
}

async function writeNode(name, settings, whileServing) {
  const data = join(scratch(), "data");
  const given = { data, adminAddr: "127.0.0.1:0", webAddr: "127.0.0.1:0", logLevel: "silent", ...settings };
  const server = await serve(settingsSchema.parse(given), { clock: () => Date.parse(at) });
  try {
    const known = await addHistory((token) => new TxcoClient({ url: server.client.url, token }), server.client.token);
    mkdirSync(join(folder, name), { recursive: true });
    writeFileSync(join(folder, name, "known.json"), `${JSON.stringify(known, null, 2)}\n`);
    await whileServing?.(data);
  } finally {
    await server.close();
  }
  // The state files are large, and the same on every store.
  const filter = (path) => name === "sqlite" || !path.endsWith("projections");
  cpSync(data, join(folder, name, "data"), { recursive: true, filter });
}

try {
  await writeNode("sqlite", {}, (data) =>
    run(resolve(checkout, "bin/txco"), ["ledger", "backup", "--data", data, "--out", join(folder, "sqlite/backup")]),
  );

  const postgres = await startPostgres();
  atEnd(postgres.destroy);
  await writeNode("postgres", { store: await postgres.newDatabase() });
  const env = { PGHOST: "127.0.0.1", PGPORT: postgres.port, PGUSER: "postgres", PGPASSWORD: postgres.password };
  const { stdout } = await run(program("pg_dump"), ["--no-owner", "--inserts", "txco_1"], { env });
  // Lines that start with a backslash are for psql, and no SQL.
  writeFileSync(join(folder, "postgres/dump.sql"), stdout.replace(/^\\.*\n/gm, ""));
  writeFileSync(join(folder, "README.md"), readme);
} finally {
  await cleanUp();
}
