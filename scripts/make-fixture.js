// Makes the next stored ledger for test/fixtures: it opens the newest one with this build, and adds to it one of each
// event that is new since. So each fixture is also an upgraded ledger. When you add an event, add a step below.

import { cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import Database from "better-sqlite3";
import { TxcoClient } from "../dist/client/index.js";
import { eventSchemas } from "../dist/events/index.js";
import { settingsSchema } from "../dist/runtime/settings.js";
import { serve } from "../dist/server/serve.js";
import { addAccess } from "./fixture/access.js";
import { addApprovals } from "./fixture/approvals.js";
import { addFeeds } from "./fixture/feeds.js";
import { addLeases } from "./fixture/leases.js";
import { addNetwork } from "./fixture/network.js";
import { addRetention } from "./fixture/retention.js";
import { refused } from "./fixture/steps.js";
import { addWitnesses } from "./fixture/witnesses.js";

const newestReleased = new URL("../test/fixtures/format-1/", import.meta.url);
const readme = `# A stored ledger

Once a release has it, never regenerate or edit these files: they stand for what users have stored. The master key, the
auditor's token and every value here are throw-aways. \`scripts/make-fixture.js\` made it, on top of the fixture before.
`;

async function addHistory(admin, connect) {
  const [stack, principal] = ["fixture", "service:fixture"];
  await admin.call("stack/apply", {
    stacks: {
      [stack]: {
        "SANDBOXES/app.yaml": "env:\n  KEY: secret:FIXTURE_KEY\ncapabilities: [fixture.echo]\n",
        "CAPS/fixture.echo.yaml": "",
      },
      _grant: {
        "100/large.txcl": "WHEN @grant.input.size > 10 EMIT @grant.res.allow = false",
        "NOTEBOOKS.yaml": "closed:\n  _grant: []\n",
      },
    },
  });
  await admin.call("principal/create", { principal }, { stack });
  await admin.call("grant/put", { principal, kind: "secret", name: "FIXTURE_KEY" }, { stack });
  await admin.call("grant/put", { principal, kind: "capability", name: "fixture.echo" }, { stack });
  for (const scope of [{}, { stack }]) {
    await admin.call("secret/generate", { name: "FIXTURE_KEY" }, scope);
    await admin.call("secret/policy", { name: "FIXTURE_KEY", pull: "any" }, scope);
  }

  const terms = { principal, run: "nightly", allow: ["app"] };
  const runner = connect(
    (await admin.call("token/create", { role: "runner", stack, principal, allow: ["app"], ttl: 60 })).token,
  );
  const grant = await runner.call("delegate/mint", terms);
  const token = await runner.handOver(grant.id);
  await runner.open(token, ["app"]);
  for (const size of [1, 11])
    await runner.present(token, "/v1/cap/fixture.echo", JSON.stringify({ input: { size, unread: true } }));
  await refused(runner.call("delegate/mint", { ...terms, generation: Number.MAX_SAFE_INTEGER }));
  for (const _twice of [1, 2]) await refused(runner.call("secret/list", {}));

  const fetcher = await admin.call("token/create", { role: "stack", stack });
  const lent = await connect(fetcher.token).handOver(grant.id);
  await admin.call("token/revoke", { id: fetcher.id });
  await admin.call("delegate/contain", { credential: fetcher.id });
  await refused(admin.open(lent, ["app"]));

  await admin.call("secret/revoke", { name: "FIXTURE_KEY" }, { stack });
  await refused(admin.open(token, ["app"]));
  await admin.call("secret/revoke", { name: "FIXTURE_KEY", fall_back: true }, { stack });
  await runner.call("delegate/close", { id: grant.id });
}

function typesIn(data) {
  const db = new Database(join(data, "ledger.db"));
  const types = db.prepare("SELECT DISTINCT CAST(body AS TEXT) ->> 'type' FROM events").pluck().all();
  db.close();
  return types;
}

const [folder] = process.argv.slice(2);
if (folder === undefined || existsSync(folder)) {
  console.error("Name a folder that does not exist yet: npm run fixture -- test/fixtures/NAME");
  process.exit(2);
}

const data = mkdtempSync(join(tmpdir(), "txco-fixture-"));
try {
  cpSync(new URL("data", newestReleased), data, { recursive: true });
  const server = await serve(
    settingsSchema.parse({
      data,
      adminAddr: "127.0.0.1:0",
      webAddr: "127.0.0.1:0",
      logLevel: "silent",
      issuerUrl: "https://txco.example.com",
    }),
  );
  const connect = (token) => new TxcoClient({ url: server.client.url, token });
  const admin = connect(server.client.token);
  try {
    await addHistory(admin, connect);
    await admin.call("issuer/replace-keys", {});
    await addAccess(admin, connect, server.client.url);
    const sweeping = server.features.reactors.find(({ name }) => name === "lease_sweep");
    await addLeases(admin, async () => sweeping.work(await server.chassis.tenants.get("default")));
    await addApprovals(admin, connect);
    await addNetwork(admin, server.client.url);
    await addRetention(admin, (tenant) => new TxcoClient({ ...server.client, tenant }));
    await addFeeds(admin);
    await addWitnesses(admin);
  } finally {
    await server.close();
  }

  const types = typesIn(data);
  const missing = Object.keys(eventSchemas).filter((type) => !types.includes(type));
  if (missing.length > 0) throw new Error(`no step of this script makes ${missing.join(", ")}`);

  mkdirSync(folder, { recursive: true });
  for (const kept of ["heads", "ledger.db", "master.key"])
    cpSync(join(data, kept), join(folder, "data", kept), { recursive: true });
  for (const kept of ["key", "checkpoint", "auditor-token"]) cpSync(new URL(kept, newestReleased), join(folder, kept));
  writeFileSync(join(folder, "README.md"), readme);
} finally {
  rmSync(data, { recursive: true, force: true });
}
