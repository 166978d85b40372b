import { createHash } from "node:crypto";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test, vi } from "vitest";
import { checkReport } from "../../src/audit/report/check.js";
import { statementOf } from "../../src/audit/report/manifest.js";
import { sectionNames } from "../../src/audit/report/sections.js";
import { signNote } from "../../src/keys/checkpoint.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mint, mintToken, principal, setSecret, setUpRelease, stack } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { auditorOf, copyOf, release, rewrite, verify } from "./support.js";

const dayMs = 86_400_000;
const hostile = "=1+1 <script>alert(1)</script>";
const clock = manualClock("2026-03-02T10:00:00Z");
const march = ["--from", "2026-03-03", "--to", "2026-03-31"];
const folder = () => join(scratch(), "out");
const sha256 = (text) => createHash("sha256").update(text).digest("hex");

let node;
let auditor;
let report;
let summary;
let inPeriod;
const exportsTaken = {};
const read = (name, from = report) => readFileSync(join(from, name), "utf8");

/** None of this history's cells holds a comma or a quote. */
function rowsOf(name) {
  const [header, ...lines] = read(name).trimEnd().split("\n");
  return lines.map((line) => Object.fromEntries(line.split(",").map((cell, at) => [header.split(",")[at], cell])));
}

async function exportAs(name) {
  exportsTaken[name] = folder();
  await node.json(["ledger", "export", "--out", exportsTaken[name]]);
}

beforeAll(async () => {
  node = await startNode({ clock });
  const { client } = node;
  const standing = (verb, name, reason) => client.call(verb, { principal, kind: "secret", name, reason }, { stack });
  await setUpRelease(client, { secrets: { GITHUB_PAT: "ghp_report_value_0123", OLD: "old_report_value" } });
  auditor = await auditorOf(node);
  await release(client, 2);

  clock.advance(dayMs);
  await standing("grant/put", "NEW", hostile);
  await standing("grant/put", "BRIEF");
  await standing("grant/revoke", "BRIEF");
  await standing("grant/revoke", "OLD");
  await exportAs("during");
  // Enough events for the rows to come in more than one part.
  await Promise.all([release(client, 700), release(client, 700)]);
  const { token } = await mintToken(client, { budget: 1 });
  for (let tries = 0; tries < 4; tries++) await client.open(token, ["github"]).catch(() => undefined);
  await mint(client, { allow: ["absent"] }).catch(() => undefined);
  clock.advance(dayMs);
  await vi.waitUntil(async () => (await node.events()).some(({ type }) => type === "RefusalsRepeated"), 30_000);

  clock.advance(40 * dayMs);
  await release(client, 1);
  await standing("grant/revoke", "GITHUB_PAT");
  await setSecret(client, "GITHUB_PAT", "ghp_report_value_4567", { pull: "none" });
  await exportAs("before");
  report = folder();
  summary = await node.json(["audit", "report", ...march, "--out", report], { env: auditor.env });
  await standing("grant/put", "LATER");
  await exportAs("after");
  inPeriod = (await node.events()).filter(({ at }) => at >= "2026-03-03" && at < "2026-04");
});

describe("a report", () => {
  test("reconciles the opening grants with the closing ones", () => {
    expect(summary.reconciliation).toEqual({ opening: 2, granted: 2, ended: 2, closing: 2 });
    expect(summary.positions).toEqual({ first: inPeriod[0].position, last: inPeriod.at(-1).position });
  });

  test("lists holders as they stood at its end, with who granted, why, and the last use", () => {
    const by = expect.stringMatching(/^admin tok_/);
    expect(rowsOf("holders.csv")).toMatchObject([
      { principal, name: "GITHUB_PAT", granted_by: by, last_use: "2026-03-03T10:00:00.000Z", uses: "1403" },
      { principal, name: "NEW", granted_by: by, reason: `'${hostile}`, last_use: "", uses: "0" },
    ]);
  });

  test("lists each release, change and refusal of the period once, and none outside it", () => {
    const positionsIn = (name) => read(name).match(/^\d+/gm).map(Number);
    const positionsOf = (pattern) => inPeriod.filter(({ type }) => pattern.test(type)).map(({ position }) => position);
    expect(positionsIn("releases.csv")).toEqual(positionsOf(/SandboxOpened/));
    expect(positionsIn("changes.csv")).toEqual(positionsOf(/StandingGrant/));
    expect(positionsIn("audit-access.csv")).toEqual(positionsOf(/LedgerExported/));
    expect(rowsOf("refusals.csv")).toMatchObject([
      { type: "SandboxRefused", sandboxes: "github", name: "GITHUB_PAT", reason: "budget", times: "1" },
      { type: "MintRefused", sandboxes: "absent", reason: "no_sandbox" },
      { type: "RefusalsRepeated", reason: "budget", times: "2" },
    ]);
  });

  test("has the findings of its period's end, not today's", () => {
    expect(read("findings.csv")).toMatch(/^pull_any,.*GITHUB_PAT/m);
    expect(read("findings.csv")).not.toMatch(/unused_grant|not_rotated/);
  });

  test("has a page that keeps users' text as text, and needs nothing else", () => {
    expect(read("report.html")).toContain("=1+1 &#60;script&#62;alert(1)");
    expect(read("report.html")).not.toMatch(/<script|<link|<img|src=|href=|url\(|report_value/);
    expect(read("report.html")).toContain("<td>1,401</td>");
  });

  test("has a manifest of the query, the operator and every file, and is itself an event", async () => {
    const manifest = JSON.parse(read("manifest.json"));
    expect(manifest).toMatchObject({
      query: { from: "2026-03-03", to: "2026-03-31", unused_days: 30 },
      period: { from: "2026-03-03T00:00:00.000Z", to: "2026-03-31T23:59:59.999Z" },
      operator: { kind: "auditor" },
      files: { "releases.csv": { rows: 1401 } },
    });
    for (const [name, entry] of Object.entries(manifest.files)) expect(entry.sha256).toBe(sha256(read(name)));
    const issued = (await node.events()).find(({ rid }) => rid === manifest.rid);
    expect(issued).toMatchObject({ type: "ReportIssued", actor: { id: manifest.operator.id }, data: manifest.period });
  });

  test("of a time before the ledger began is empty, and one that runs past now ends now", async () => {
    const made = (from, to) => node.json(["audit", "report", "--from", from, "--to", to, "--out", folder()]);
    expect(Object.values((await made("2025-01-01", "2025-03-31")).rows)).toEqual(
      new Array(sectionNames.length).fill(0),
    );
    expect((await made("@0", "2030-01-01")).period.to).toBe(new Date(clock()).toISOString());
  });

  test.each([
    [["--from", "2026-03-31", "--to", "2026-03-03"], /the period is reversed/],
    [["--from", "2030-01-01", "--to", "2030-03-31"], /has not begun/],
    [["--from", "03/03/2026", "--to", "now"], /from: must be a time/],
  ])("for %j is refused with the cause, and leaves nothing", async (period, cause) => {
    const out = folder();
    expect(await node.cli(["audit", "report", ...period, "--out", out])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(cause),
    });
    expect(existsSync(out)).toBe(false);
  });

  test("never replaces an earlier one", async () => {
    const { code, stderr } = await node.cli(["audit", "report", ...march, "--out", report]);
    expect([code, stderr]).toEqual([1, expect.stringContaining("choose another --out")]);
  });
});

describe("verify", () => {
  test("checks a report alone, and recomputes it from an export taken before or after it", async () => {
    expect(await verify([report])).toMatchObject({ code: 0, checked: "report", recomputed: false });
    expect(await verify([report, exportsTaken.after])).toMatchObject({ code: 0, recomputed: true });
    expect(await verify([exportsTaken.before, report])).toMatchObject({ code: 0, recomputed: true });
  });

  test("asks for a new export if the one given ends inside the period", async () => {
    expect(await verify([report, exportsTaken.during])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("take a new one"),
    });
  });

  test.each([
    ["releases.csv", (text) => text.replace(/\n.*\n/, "\n"), "releases.csv is not the file"],
    ["report.html", (text) => text.replace("1,401", "1,400"), "report.html is not the file"],
    ["manifest.json", (text) => text.replace('"opening": 2', '"opening": 3'), "one was edited"],
  ])("names %s when it was edited", async (name, edit, cause) => {
    const edited = copyOf(report);
    rewrite(join(edited, name), edit);
    await expect(checkReport(edited, undefined)).rejects.toThrow(cause);
    rmSync(join(edited, name));
    await expect(checkReport(edited, undefined)).rejects.toThrow(`${name} is missing`);
  });

  test("finds a row left out by someone who holds the signing key, given the export", async () => {
    const forged = copyOf(report);
    rewrite(join(forged, "holders.csv"), (text) => text.replace(/\n.*\n/, "\n"));
    rewrite(join(forged, "manifest.json"), (text) =>
      text.replace(sha256(read("holders.csv")), sha256(read("holders.csv", forged))),
    );
    const { keys, origin } = (await node.chassis.tenants.get("default")).ledger;
    writeFileSync(join(forged, "manifest.sig"), signNote(origin, keys, statementOf(read("manifest.json", forged))));
    await expect(checkReport(forged, undefined)).resolves.toBeDefined();
    expect(await verify([forged, exportsTaken.after])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("holders.csv is not what the export's events give"),
    });
  });
});
