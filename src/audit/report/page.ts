import type { Cell } from "../../system/csv.js";
import { plural } from "../../wording/counts.js";
import { who } from "../story/line.js";
import { sectionOf } from "./formats.js";
import { html, type Markup } from "./html.js";
import type { Basis } from "./manifest.js";
import type { Part } from "./part.js";
import { reconciles } from "./scope.js";
import { csvFile, type SectionName, shownRowsMax } from "./sections.js";
import { style } from "./style.js";

export interface Table extends Omit<Part, "csv"> {
  readonly section: SectionName;
}

const decidedSections: readonly SectionName[] = ["people", "workloads", "holders"];
const timeColumns = ["until", "at", "granted_at", "last_use", "latest", "first_at", "last_at", "expires_at"];
/** A longer word may break anywhere, so that no text can push a table off the paper. */
const unbrokenCharsMax = 22;

/** An id ends in random digits, so its end is enough to find it in a CSV. */
const longId = /\b(tok|rgr|usr)_[a-z0-9]{16,}([a-z0-9]{8})\b/g;

const controls = [
  ["SOC 2 CC6.1", "Access to protected assets is restricted", "Holders, Releases, Refusals"],
  ["SOC 2 CC6.2", "Users are authorized before they get credentials, which are later removed", "Changes, Findings"],
  ["SOC 2 CC6.3", "Access is given, changed and removed by least privilege", "Reconciliation, Changes, Findings"],
  ["ISO 27001 A.5.18", "Access rights are provisioned, reviewed, changed and removed", "Holders, Changes, Sign-off"],
  ["PCI DSS 7.2.4", "User accounts and their privileges are reviewed", "Holders, Findings, Sign-off"],
  ["PCI DSS 7.2.5", "Application and system accounts have only what they need", "Holders, Releases, Findings"],
  ["PCI DSS 10.2", "Access, failures, changes and reads of the log are logged", "Releases, Refusals, Changes, Access"],
];

function toTheMinute(time: string): string {
  return time.slice(0, 16).replace("T", " ");
}

function figure(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

function cell(value: Cell, column = ""): Markup {
  if (value === undefined) return html`<td>${column === "last_use" ? "never" : ""}</td>`;
  if (typeof value === "boolean") return html`<td>${value ? "yes" : "no"}</td>`;
  const text = String(value).replace(longId, "$1_…$2");
  if (timeColumns.includes(column)) return html`<td class="time">${toTheMinute(text)}</td>`;
  const isLong = text.split(" ").some((word) => word.length > unbrokenCharsMax);
  return isLong ? html`<td class="long">${text}</td>` : html`<td>${text}</td>`;
}

/** `decided` adds boxes for the reviewer's pen. */
function grid(columns: readonly string[], rows: readonly Cell[][], decided = false): Markup {
  const headers = [...columns, ...(decided ? ["decision"] : [])].map((name) => name.replace("_", " "));
  const boxes = decided ? html`<td class="decision">☐ keep<br>☐ revoke</td>` : "";
  const line = (row: Cell[]): Markup => html`<tr>${row.map((value, at) => cell(value, columns[at]))}${boxes}</tr>\n`;
  return html`<table><thead><tr>${headers.map((name) => html`<th>${name}</th>`)}</tr></thead>
<tbody>${rows.map(line)}</tbody></table>`;
}

function section({ format }: Basis, { section: name, rows, shown, totals }: Table): Markup {
  const { title, about, shown: listed, totalledBy = [] } = sectionOf(format, name);
  const file = csvFile(name);
  const heading = html`<h2 id="${name}">${title}</h2>
<p class="about">${about} ${figure(rows)} ${plural(rows, "row")} in ${file}.</p>`;
  if (rows === 0) return html`${heading}<p>None.</p>\n`;

  const totalled = [...totals.keys()]
    .sort()
    .slice(0, shownRowsMax)
    .flatMap((key) => totals.get(key) ?? []);
  const lines = listed ? shown : totalled.map(({ alike, times, latest }) => [...alike, figure(times), latest]);
  const left = (listed ? rows : totals.size) - lines.length;
  const rest =
    left > 0 ? html`<p class="warning">${figure(left)} more lines are left off this page; see ${file}.</p>` : "";
  return html`${heading}\n${grid(listed ?? [...totalledBy, "times", "latest"], lines, decidedSections.includes(name))}${rest}\n`;
}

function reconciliation({ reconciliation: sums }: Basis): Markup {
  const box = (count: number, label: string): Markup => html`<div><b>${figure(count)}</b> ${label}</div>`;
  const verdict = reconciles(sums)
    ? html`<p>The standing grants reconcile.</p>`
    : html`<p class="warning">The standing grants do not reconcile. Run txco audit replay before you rely on this.</p>`;
  return html`<h2 id="reconciliation">Reconciliation</h2>
<div class="figures">${box(sums.opening, "opening grants")} + ${box(sums.granted, "granted")} − ${box(sums.ended, "ended")} = ${box(sums.closing, "closing grants")}</div>
${verdict}`;
}

function facts({ positions: { first, last }, operator, ...basis }: Basis): Markup {
  const label = operator.label === undefined ? "" : ` (${operator.label})`;
  const rows = {
    Period: `${basis.period.from} to ${basis.period.to}`,
    Events: last < first ? "none in this period" : `positions ${first} to ${last}`,
    Ledger: basis.checkpoint.slice(0, basis.checkpoint.indexOf("\n")),
    Issued: `${basis.issued_at} for ${who(operator)}${label}, by txco-ledger ${basis.version}`,
    "Unused grants": `reported after ${basis.query.unused_days} days`,
  };
  const clock = html`<p class="warning">A node's clock went backwards here, so times do not follow positions.</p>`;
  const lines = Object.entries(rows).map(
    ([name, value]) => html`<tr><th>${name}</th><td class="long">${value}</td></tr>`,
  );
  return html`<table class="facts">${lines}</table>${basis.clock_went_backwards ? clock : ""}`;
}

/** Nothing at all for a tenant with no witnesses, so that the reports which were signed without this still recompute. */
export function witnessNotes({ witnesses }: Pick<Basis, "witnesses">): Markup {
  if (witnesses === undefined) return html``;
  const { cosigned, missing } = witnesses;
  const vouched = html`<p class="about">Cosigned by ${cosigned.join(", ")}. Check that with txco ledger verify --witness KEY.</p>`;
  const lacking = missing.map(
    ({ name, why }) => html`<p class="warning">Not cosigned by the witness ${name}: ${why}.</p>`,
  );
  return html`${cosigned.length > 0 ? vouched : ""}${lacking}`;
}

/** One page that needs no other file, runs no script and fetches nothing. */
export function standalonePage(title: string, body: Markup): string {
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title><style>${style}</style></head><body>
${body}
</body></html>\n`.text;
}

export function renderPage(basis: Basis, tables: readonly Table[]): string {
  const dates = `${basis.period.from.slice(0, 10)} to ${basis.period.to.slice(0, 10)}`;
  const body = html`<h1>Access review</h1>
<p class="about">Tenant ${basis.tenant}, ${dates}. Times are UTC. The tables shorten ids; the CSVs have them whole.</p>
${facts(basis)}${witnessNotes(basis)}
${reconciliation(basis)}
${tables.map((table) => section(basis, table))}
<div class="together"><h2 id="controls">Controls</h2>
<p class="about">Where to find evidence for each control. Admin credentials are in the ledger _system, and use of a secret
after it was handed over is in no ledger, so neither is covered here.</p>
${grid(["control", "subject", "sections"], controls)}</div>
<div class="together"><h2 id="sign-off">Sign-off</h2>
<table class="signature"><thead><tr><th>Role</th><th>Name</th><th>Date</th><th>Signature</th></tr></thead>
<tbody><tr><td>Reviewer</td><td></td><td></td><td></td></tr><tr><td>Management</td><td></td><td></td><td></td></tr></tbody></table></div>
<div class="together"><h2 id="proof">Proof</h2>
<p class="about">The signed manifest holds the hash of this page and of each CSV. Check it with a key that you got
separately, and name an export of the ledger to have every row computed again.</p>
<pre>txco ledger verify REPORT_FOLDER EXPORT_FOLDER --key KEY</pre>
<p class="about">The ledger's checkpoint when this was issued, and the key that signed it:</p>
<pre>${basis.checkpoint}\n${basis.key}</pre></div>`;
  return standalonePage(`Access review: ${basis.tenant}, ${dates}`, body);
}
