import { isoTime } from "../../commands/decision.js";
import { quote } from "../../sandbox-cli/shell.js";
import { parseTime } from "../../system/time.js";
import type { ExposureAnswer } from "../answers.js";
import { approversInWords } from "../approval-record.js";
import type { When } from "../questions/when.js";
import { html, type Markup } from "./html.js";
import type { IncidentManifest } from "./incident-signature.js";
import { standalonePage, witnessNotes } from "./page.js";

/** The same period with each time in full, so that `7d` means on paper what it meant when it was asked. */
export function withTimesResolved<Asked extends When>(asked: Asked, now: number): Asked {
  const resolved = (text: string | undefined, edge: Parameters<typeof parseTime>[1]): string | undefined => {
    const time = text === undefined ? undefined : parseTime(text, edge, now);
    return time === undefined ? text : isoTime(Math.max(0, time));
  };
  return {
    ...asked,
    from: resolved(asked.from, "start"),
    to: resolved(asked.to, "end"),
    at: resolved(asked.at, "as of"),
  };
}

function textOf(value: unknown): string {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return Array.isArray(value) ? value.join(", ") : String(value);
}

/** Ids and times are whole, since no CSV comes with this page, and a responder has to revoke by them. */
function section<Row>(title: string, rows: readonly Row[], columns: readonly (keyof Row & string)[]): Markup {
  if (rows.length === 0) return html`<h2>${title}</h2>\n<p>None.</p>\n`;
  const line = (row: Row): Markup =>
    html`<tr>${columns.map((name) => html`<td class="long">${textOf(row[name])}</td>`)}</tr>\n`;
  return html`<h2>${title}</h2>
<table><thead><tr>${columns.map((name) => html`<th>${name.replace("_", " ")}</th>`)}</tr></thead>
<tbody>${rows.map(line)}</tbody></table>\n`;
}

/** An exposure as a page to print or attach. */
export function incidentPage(manifest: IncidentManifest, exposure: ExposureAnswer, operator: string): string {
  const { tenant, question, issued_at, checkpoint, key } = manifest;
  const { position, rotate, warnings, items, leases, called, reachable, live_run_grants: live } = exposure;
  const { from = "the ledger's first event", to, at: _at, ...suspect } = question;
  const subject = Object.entries(suspect).flat().join(" ") || "the whole tenant";
  const flags = Object.entries({ ...question, tenant }).map(
    ([name, value]) => `--${name} ${/^[\w@:./-]+$/.test(value) ? value : quote(value)}`,
  );
  const fed = items.filter(({ feeds }) => feeds !== undefined);
  const unlisted = exposure.live_run_grant_count - live.length;
  const cautions = [
    ...warnings.map(({ message }) => message),
    ...(exposure.clock_went_backwards ? ["A node's clock went backwards here, so times do not follow positions."] : []),
    ...(exposure.lease_count > leases.length
      ? [`${exposure.lease_count - leases.length} more leases existed than are listed.`]
      : []),
    ...(unlisted > 0 ? [`${unlisted} more run grants are live than are listed.`] : []),
  ];
  const body = html`<h1>Incident report</h1>
<p class="about">Tenant ${tenant}: ${subject}, from ${from} ${to === undefined ? "onwards" : `to ${to}`}.</p>
<p class="about">Issued ${issued_at} for ${operator}, from the events up to position ${position}. Times are UTC.</p>
${cautions.map((caution) => html`<p class="warning">${caution}</p>`)}${witnessNotes(manifest)}
${section("Must be rotated", rotate, ["secret", "scope", "version"])}
${section("Received", items, ["secret", "scope", "version", "rotate", "principals", "count", "first_at", "last_at"])}
${leases.length === 0 ? "" : section("Leases", leases, ["source", "name", "principal", "run", "state", "note"])}${exposure.managers.length === 0 ? "" : section("Used by the chassis for leases", exposure.managers, ["secret", "scope", "version", "servers", "count", "last_at"])}
${fed.length === 0 ? "" : section("Used by feeds until replaced", fed, ["secret", "scope", "version", "feeds"])}
${section("Who else had a hand in it", items, ["secret", "scope", "version", "people", "entries", "credentials", "rules", "callers"])}
${exposure.stored.length === 0 ? "" : section("Set, and so known", exposure.stored, ["secret", "scope", "version", "rotate", "at"])}
${exposure.issued.length === 0 ? "" : section("Credentials issued, and perhaps kept", exposure.issued, ["credential", "role", "at", "live"])}
${exposure.used.length === 0 ? "" : section("Used through the network, not received", exposure.used, ["secret", "scope", "version", "origins", "principals", "count", "first_at", "last_at"])}
${
  exposure.approvals === undefined
    ? ""
    : section(
        "Approvals behind it",
        exposure.approvals.map((each) => ({ ...each, approvers: approversInWords(each) })),
        ["approval", "requester", "run", "names", "approvers"],
      )
}
${exposure.approved === undefined ? "" : section("Approved for others, not received", exposure.approved, ["approval", "at", "requester", "run", "request", "state", "names"])}
${section("Called", called, ["capability", "count", "first_at", "last_at"])}
${section("Still live", live, ["run", "principal", "grant", "expires_at"])}
${section(
  "secret" in suspect ? "Who else could have had it" : "Within reach, and not received",
  reachable.map((each) => ({ ...each, kind: each.verb ? "secret, use only" : each.kind })),
  ["name", "kind", "principal", "through"],
)}
<div class="together"><h2>Proof</h2>
<p class="about">This file ends with its signature. Check it with a key that you got separately, or ask the ledger again:</p>
<pre>txco ledger verify THIS_FILE --key KEY
txco audit exposure ${flags.join(" ")}</pre>
<p class="about">The ledger's checkpoint when this was issued, and the key that signed both:</p>
<pre>${checkpoint}\n${key}</pre></div>`;
  return standalonePage(`Incident report: ${tenant}, ${subject}`, body);
}
