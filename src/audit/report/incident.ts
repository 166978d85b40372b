import type { Cell } from "../../system/csv.js";
import type { ExposureAnswer } from "../answers.js";
import { html, type Markup } from "./html.js";
import { grid, standalonePage } from "./page.js";

export interface Incident {
  readonly tenant: string;
  /** The suspect and the period, as they were asked for. */
  readonly asked: Readonly<Record<string, string | undefined>>;
  readonly issued: string;
  readonly exposure: ExposureAnswer;
  readonly checkpoint: string;
}

function section<Row>(title: string, rows: readonly Row[], columns: readonly (keyof Row & string)[]): Markup {
  const cellOf = (value: unknown): Cell => (Array.isArray(value) ? value.join(", ") : (value as Cell));
  const cells = rows.map((row) => columns.map((column) => cellOf(row[column])));
  return html`<h2>${title}</h2>\n${rows.length === 0 ? html`<p>None.</p>` : grid(columns, cells)}\n`;
}

/** An exposure as a page to print or attach. */
export function incidentPage({ tenant, asked, issued, exposure, checkpoint }: Incident): string {
  const { position, rotate, warnings, items, called, reachable, live_run_grants: live } = exposure;
  const given = Object.entries(asked).filter(([, value]) => value !== undefined);
  const subject = given.map(([name, value]) => `${name} ${value}`).join(", ") || "the whole tenant";
  const unlisted = exposure.live_run_grant_count - live.length;
  const cautions = [
    ...warnings.map(({ message }) => message),
    ...(exposure.clock_went_backwards ? ["A node's clock went backwards here, so times do not follow positions."] : []),
    ...(unlisted > 0 ? [`${unlisted} more run grants are live than are listed.`] : []),
  ];
  const body = html`<h1>Incident report</h1>
<p class="about">Tenant ${tenant}: ${subject}. Issued ${issued}, from the events up to position ${position}. Times are UTC.</p>
${cautions.map((caution) => html`<p class="warning">${caution}</p>`)}
${section("Must be rotated", rotate, ["secret", "scope", "version"])}
${section("Received", items, ["secret", "scope", "version", "rotate", "principals", "count", "first_at", "last_at"])}
${section("Called", called, ["capability", "count", "first_at", "last_at"])}
${section("Still live", live, ["run", "principal", "grant", "expires_at"])}
${section("Within reach, and not received", reachable, ["name", "kind", "principal", "through"])}
<div class="together"><h2>Checkpoint</h2>
<p class="about">This page is not signed. The ledger's checkpoint when it was issued covers every event behind it:</p>
<pre>${checkpoint}</pre></div>`;
  return standalonePage(`Incident report: ${tenant}, ${subject}`, body);
}
