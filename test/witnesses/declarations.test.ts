import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { knownOps } from "../../src/server/rule-ops.js";
import { formatProblem, lintStacks } from "../../src/stacks/index.js";
import { consoleInChromium } from "../console/support.js";
import { newAuthority } from "../support/certificates.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { freeAddresses } from "../support/processes.js";
import { lacks, scratch } from "../support/scratch.js";
import { times } from "../support/tenant.js";
import { newSigner, standInWitness } from "./counterparts.js";
import { current, declare, newLedger, ownWitness, reaches } from "./support.js";

const signer = newSigner("w.example.org", 4);
const entry = (key = signer.vkey, url = "https://w.example.org") => `  - { url: "${url}", key: "${key}" }\n`;
const stacksOf = (entries) => ({ "_sys/tenant": { "TENANT.yaml": `witnesses:\n${entries}` } });
const problems = (entries) => lintStacks(stacksOf(entries), knownOps).map(formatProblem);

let node;
beforeAll(async () => {
  node = await startNode();
});

test.each([
  [entry(signer.vkey.slice(0, -2)), "must be an Ed25519 cosigner's key, whole"],
  [entry(signer.vkey.replace("w.", "x.")), "must be an Ed25519 cosigner's key"],
  [entry(newSigner("log", 1).vkey), "is a log's key"],
  [entry(newSigner("ana@example.org", 4).vkey), "has an email for its name"],
  [entry(signer.vkey, "http://w.example.org"), "must start with https://"],
  [entry(signer.vkey, "https://w.example.org/?token=1"), "must have no ? or #"],
  [entry() + entry(newSigner("w.example.org", 4).vkey), "they are one witness"],
  [entry() + entry(newSigner("alias", 4, signer.pair).vkey), "they are one witness"],
  [times(16, (index) => entry(newSigner(`w${index}`, 4).vkey)).join(""), "at most 15"],
  ['  - { url: "https://w.example.org" }\n', "is required"],
])("lint names what is wrong with witnesses (%#)", (entries, cause) => {
  expect(problems(entries)).toEqual([expect.stringContaining(cause)]);
});

test("a plan says which witnesses come, change and go, and an export of access keeps them", async () => {
  const { client, key } = await newLedger(node);
  const witness = await standInWitness("w.example.org", [key]);
  const planned = async (entries) =>
    (await client.call("stack/plan", { stacks: stacksOf(entries) })).changes.filter(({ action }) =>
      action.endsWith("_witness"),
    );
  const applied = entry(witness.key, `${witness.url}/add-checkpoint`);
  expect(await planned(applied)).toMatchObject([
    { action: "add_witness", text: expect.stringContaining(`at ${witness.url} gets`) },
  ]);
  await client.call("stack/apply", { stacks: stacksOf(applied) });
  await reaches(client, current);

  expect(await planned(entry(witness.key, `${witness.url}/`))).toEqual([]);
  expect(await planned(entry(signer.vkey, witness.url))).toMatchObject([
    { action: "change_witness", text: expect.stringContaining(signer.vkey) },
  ]);
  expect(await planned("")).toMatchObject([{ action: "remove_witness", name: "w.example.org" }]);
  await client.call("secret/generate", { name: "BY_HAND" });
  expect((await client.call("access/export", {})).declared["_sys/tenant"]["TENANT.yaml"]).toContain(witness.key);
});

test("an operator's witness is not dialled at a private address, until an admin applies the file", async () => {
  const { name, client, key } = await newLedger(node);
  const witness = await standInWitness("w.example.org", [key]);
  const { token } = await client.call("token/create", { role: "operator" });
  await declare(node.clientFor({ tenant: name, token }), [witness]);
  await reaches(client, { status: "failing", last_error: expect.stringContaining("--allow-egress") });
  expect(witness.requests).toEqual([]);
  await declare(client, [witness]);
  await reaches(client, current);
});

test.skipIf(lacks("openssl"))("a witness with a private certificate is reached once its `ca` is named", async () => {
  const { client, key } = await newLedger(node);
  const authority = newAuthority();
  const files = authority.issue("localhost");
  const running = await ownWitness([key], { tls: { cert: readFileSync(files.cert), key: readFileSync(files.key) } });
  const witness = { key: running.key, url: running.url.replace("127.0.0.1", "localhost") };
  await declare(client, [witness]);
  await reaches(client, { status: "failing", last_error: expect.stringContaining("UNABLE_TO_VERIFY") });
  await declare(client, [{ ...witness, ca: readFileSync(authority.cert, "utf8") }]);
  await reaches(client, current);
});

test("the guide runs", async () => {
  const [ADDR] = await freeAddresses(1);
  await runExamples("docs/guides/witnesses.md", { cwd: scratch(), env: { TXCO_DATA: node.data, ADDR } });
});

describe.skipIf(lacks("chromium"))("the console's overview", { timeout: 120_000 }, () => {
  const ui = consoleInChromium(startNode);

  test("shows each witness, and a rollback as a finding", async () => {
    const { client, key } = await newLedger(ui.node);
    const witnesses = [await standInWitness("<b>good</b>", [key]), await standInWitness("ahead.example.org", [key])];
    witnesses[1].latest.set(key.split("+")[0], { size: 500 });
    await declare(client, witnesses);
    await reaches(client, current, { status: "rollback" });
    await ui.signIn(client);
    await ui
      .textOf(ui.panel("Witnesses"))
      .toMatch(/<b>good<\/b>\s+cosigning\s+0 events[\s\S]*ahead.example.org\s+rollback/i);
    await ui.textOf(ui.panel("Findings")).toContain("it has cosigned 500 events");
    expect(await ui.seriousViolations()).toEqual([]);
  });
});
