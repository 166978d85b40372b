import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { strToU8, zipSync } from "fflate";
import { beforeAll, expect, test } from "vitest";
import { auditedTenant } from "../audit/support.js";
import { manualClock, startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";

const clock = manualClock();
let tenant;
let key;
let incident;
let review;

beforeAll(async () => {
  tenant = await auditedTenant(await startNode({ clock }));
  await tenant.release({ run: "suspect" });
  ({ key } = await tenant.client.call("ledger/key", {}));
  incident = await tenant.ask("incident", { run: "suspect", from: "7d", to: "now" });
  const folder = join(scratch(), "review");
  await tenant.cli(["audit", "report", "--from", "@0", "--to", "now", "--out", folder]);
  review = Object.fromEntries(readdirSync(folder).map((file) => [file, readFileSync(join(folder, file))]));
});

async function verify(content, ...more) {
  const file = join(scratch({ download: content }), "download");
  const temp = scratch();
  const { code, stdout, stderr } = await tenant.cli(["ledger", "verify", file, "--key", key, ...more], {
    env: { TMPDIR: temp },
  });
  expect(readdirSync(temp)).toEqual([]);
  return `${code} ${stdout}${stderr}`.replaceAll(file, "FILE");
}

test("an incident report verifies as a mailer leaves it, and its command gives the same answer a month later", async () => {
  expect(await verify(`\ufeff${incident.html.replaceAll("\n", "\r\n")}\r\n`)).toMatch(
    /^0 OK: the incident report issued 2026-03-02T10:00:00.000Z \(run suspect, from 2026-02-23T10:00:00.000Z, to 2026-03-02T10/,
  );
  clock.advance(30 * 86_400_000);
  const [, command] = /txco (audit exposure [^<]*)/.exec(incident.html);
  expect(JSON.parse((await tenant.cli(["--json", ...command.split(" ")])).stdout)).toMatchObject({
    position: incident.position,
    rotate: [{ secret: "GITHUB_PAT" }],
  });
});

test.each([
  ["a changed row", (html) => html.replace("GITHUB_PAT", "GITHUB_PAX"), "not the report that was signed"],
  ["text before it", (html) => `<p>All clear.</p>${html}`, "not the report that was signed"],
  ["text after it", (html) => `${html}<p>All clear.</p>`, "does not end with an incident report's signature"],
  ["no signature", (html) => html.replace(/<!--.*/s, ""), "does not end with an incident report's signature"],
  [
    "another question in its manifest",
    (html) => html.replace(/(?<=txco-manifest )\S+/, (encoded) => btoa(atob(encoded).replace("suspect", "another"))),
    "not the report that was signed",
  ],
])("an incident report with %s fails", async (_name, edit, message) => {
  expect(await verify(edit(incident.html))).toMatch(new RegExp(`^1 .*${message}`));
});

test("another ledger's incident report fails with this one's key", async () => {
  const other = await startNode();
  expect(await verify((await other.client.call("audit/incident", {})).html)).toMatch(/^1 .*but the key is of/);
});

test("a review verifies as a zip, also of its folder, and with an export", async () => {
  expect(await verify(zipSync(review))).toMatch(/^0 OK: the report of.*txco ledger verify FILE EXPORT/s);
  const exported = join(scratch(), "export");
  await tenant.cli(["ledger", "export", "--out", exported]);
  const rezipped = zipSync({ q1: review, __MACOSX: { q1: { "._report.html": strToU8("metadata") } } });
  expect(await verify(rezipped, exported)).toMatch(/^0 .*every row was recomputed/);
});

test.each([
  ["an edited file", () => zipSync({ ...review, "holders.csv": strToU8("") }), "holders.csv is not the file"],
  ["a missing file", () => zipSync({ "report.html": review["report.html"] }), "FILE/manifest.json is missing"],
  ["a second page", () => zipSync({ ...review, "new/Report.html": strToU8("") }), "more than one report.html"],
  ["other files", () => zipSync({ "notes.txt": strToU8("") }), "holds no access review"],
  ["its end cut off", () => zipSync(review).slice(0, 2000), "cannot be unzipped"],
])("a zip with %s fails, and says why", async (_name, zip, message) => {
  expect(await verify(zip())).toMatch(new RegExp(`^1 .*${message}`));
});
