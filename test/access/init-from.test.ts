import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { LeakScanner } from "../support/leaks.js";
import { start, txcoBin } from "../support/processes.js";
import { setSecret } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { tenantWith } from "../support/stack-runs.js";
import { times } from "../support/tenant.js";

const node = await startNode();
const leaks = new LeakScanner();
const [database, key] = [leaks.plant("the database"), leaks.plant("the key")];

async function project(files) {
  const tenant = await tenantWith(node);
  const cwd = scratch(files);
  const env = { TXCO_DATA: node.data, TXCO_TENANT: tenant.name, PATH: `${dirname(txcoBin)}:${process.env.PATH}` };
  return {
    ...tenant,
    cwd,
    init: (...flags) => node.cli(["init", "api", "--from", ".env", ...flags], { cwd, env }),
    read: (path) => readFileSync(join(cwd, "OPS/api", path), "utf8"),
    /** Runs the line that init printed, with a program that keeps its variables in a file, where nothing masks them. */
    async variables({ stdout }, more) {
      const line = /txco run .* -- /.exec(stdout)[0];
      const program = `node -e 'fs.writeFileSync("seen.json", JSON.stringify(process.env))'`;
      const ran = await start("sh", ["-c", line + program], { cwd, env: { ...env, ...more } }).ended;
      expect(ran).toMatchObject({ code: 0 });
      return JSON.parse(readFileSync(join(cwd, "seen.json"), "utf8"));
    },
  };
}

test("a .env file becomes a stack that gives a program the same variables", async () => {
  const plain = { PORT: "007", DEBUG: "no", VERSION: "1.10", MOTTO: "a: b # c", NOTHING: "null", LINES: "one\ntwo" };
  const lines = Object.entries(plain).map(([name, value]) => `${name}="${value}"\r\n`);
  const { init, variables, read, events, client } = await project({
    ".env": `\ufeffexport DATABASE_URL=${database}\r\nEMPTY=\r\n${lines.join("")}`,
  });
  await client.call("person/add", { handle: "ana" });
  const done = await init("--plain", Object.keys(plain).join(), "--person", "ana");
  expect(done).toMatchObject({ code: 0, stderr: expect.stringContaining("Stored DATABASE_URL.") });
  expect(read("ACCESS.yaml")).toBe(
    "principals:\n  service:api:\n    sandboxes: [app]\n    actors:\n      - person: ana\npull: any\n",
  );
  const { token } = await client.call("token/create", { person: "ana" });
  const asAna = { TXCO_URL: node.url, TXCO_TOKEN: token };
  expect(await variables(done, asAna)).toMatchObject({ ...plain, DATABASE_URL: database, EMPTY: "" });
  expect(leaks.findIn("init", [done, read("SANDBOXES/app.yaml"), await events()])).toEqual([]);
});

test("run again, it adds what is new, keeps comments, and replaces no value", async () => {
  const { init, variables, read, cwd, events } = await project({ ".env": `DATABASE_URL=${database}\nPORT=80\n` });
  expect((await init("--pull", "reviewed")).stderr).toContain("Masking will be noisy for the short PORT");
  const before = await events();
  expect(await init()).toMatchObject({ code: 0, stderr: expect.stringContaining("Had DATABASE_URL, PORT already.") });
  expect(await events()).toEqual(before);

  writeFiles(cwd, {
    ".env": `DATABASE_URL=an-older-value\nPORT=80\nKEY=${key}\n`,
    "OPS/api/SANDBOXES/app.yaml": `# The service itself.\n${read("SANDBOXES/app.yaml")}`,
  });
  const again = await init("--plain", "PORT");
  expect(again.stderr).toMatch(/Stored KEY\.\nKept the stored DATABASE_URL, though the file has another value/);
  expect(read("SANDBOXES/app.yaml")).toBe(
    '# The service itself.\nenv:\n  DATABASE_URL: secret:DATABASE_URL\n  KEY: secret:KEY\nvalues:\n  PORT: "80"\n',
  );
  expect(await variables(again)).toMatchObject({ DATABASE_URL: database, KEY: key, PORT: "80" });
});

test("a file that one sandbox cannot hold goes on in a second", async () => {
  const all = Object.fromEntries(times(40, (index) => [`KEY_${index}`, `value-number-${index}-of-forty`]));
  const { init, variables } = await project({
    ".env": Object.entries(all)
      .map((pair) => pair.join("="))
      .join("\n"),
  });
  const done = await init();
  expect(done.stdout).toContain("--sandbox app --sandbox app-2");
  expect(await variables(done)).toMatchObject(all);
});

test("it opens no policy and brings back no secret that was closed by hand", async () => {
  const { init, client, read } = await project({ ".env": `CLOSED=${key}\nLEAKED=${database}\nNEW=a-new-value\n` });
  await setSecret(client, "CLOSED", key, { stack: "api" });
  await setSecret(client, "LEAKED", database, { stack: "api" });
  await client.call("secret/revoke", { name: "LEAKED" }, { stack: "api" });
  expect((await init()).stderr).toMatch(/Left LEAKED revoked.*No work may pull CLOSED/s);
  const { items } = await client.call("secret/list", {}, { stack: "api" });
  expect(items.map(({ name, pull }) => `${name} ${pull}`)).toEqual(["CLOSED none", "NEW any"]);
  expect(read("ACCESS.yaml")).not.toContain("CLOSED");
});

test.each([
  ["a person who does not exist", "A=value-of-a", ["--person", "nobody"], "there is no person nobody"],
  ["a doubtful line", "A=value-of-a\nnot an assignment", [], "line 2"],
  ["a misspelt --plain", "PORT=80", ["--plain", "PROT"], "does not set: PROT"],
  ["a password among the plain values", "DB=postgres://app:hunter2@db/app", ["--plain", "DB"], "kept for good"],
  [
    "a secret's value among the plain values",
    `A=${key}\nB=x-${key}`,
    ["--plain", "B"],
    "holds the value of the secret A",
  ],
  ["a variable of the chassis's own", "TXCO_URL=http://127.0.0.1:1", [], "TXCO_"],
  ["too many secrets", times(65, (index) => `K${index}=v`).join("\n"), [], "--plain"],
])("%s changes nothing, in the ledger or on disk", async (_name, text, flags, message) => {
  const { init, events, cwd } = await project({ ".env": text });
  const before = await events();
  const { code, stderr } = await init(...flags);
  expect([code > 0, stderr]).toEqual([true, expect.stringContaining(message)]);
  expect([await events(), readdirSync(cwd), leaks.findIn("the error", stderr)]).toEqual([before, [".env"], []]);
});

test("in a folder that lacks the files of a stack in effect, it does not replace them", async () => {
  const { init, apply } = await project({ ".env": "A=value-of-a" });
  await apply({ api: { "0100/a.txcl": "EMIT .a = 1" } });
  expect(await init()).toMatchObject({ code: 1, stderr: expect.stringContaining("txco access export OPS") });
});
