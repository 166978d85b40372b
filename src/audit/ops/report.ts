import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { signNote } from "../../keys/checkpoint.js";
import type { KeySet } from "../../keys/key-set.js";
import { defineDownload } from "../../runtime/download.js";
import { type OpContext, reviewers } from "../../runtime/op.js";
import { version } from "../../system/version.js";
import { unusedDaysDefault } from "../questions/findings.js";
import { compose, type Piece } from "../report/compose.js";
import { currentFormat } from "../report/formats.js";
import { type Basis, type FileEntry, statementOf } from "../report/manifest.js";
import { reportQuery } from "../report/scope.js";
import { manifestFile, signatureFile } from "../report/sections.js";
import { headAfter, signReportHead } from "./heads.js";
import type { AuditNeeds } from "./needs.js";

async function* signedPieces(
  { audit }: AuditNeeds,
  { tenant }: OpContext,
  basis: Basis,
  keys: KeySet,
): AsyncGenerator<Piece> {
  const files: Record<string, FileEntry> = {};
  yield* compose(basis, (asked) => audit.ask(tenant.ledger, "reportPart", asked), files);
  const text = `${JSON.stringify({ ...basis, files }, undefined, 2)}\n`;
  yield { file: manifestFile, text };
  yield { file: signatureFile, text: signNote(tenant.ledger.origin, keys, statementOf(text)) };
}

async function* asLines(pieces: AsyncIterable<Piece>): AsyncGenerator<string> {
  for await (const piece of pieces) yield `${JSON.stringify(piece)}\n`;
}

async function operatorOf(
  { tenants }: AuditNeeds,
  { tenant, caller: { actor } }: OpContext,
): Promise<Basis["operator"]> {
  const { ledger } = await tenants.homeOf(actor, tenant.name);
  return { ...actor, label: ledger.state.credentials.get(actor.id ?? "")?.terms.label };
}

export const reportDownload = defineDownload({
  summary: "Stream an access review. Each line is {file, text}: add the text to that file. The signature comes last.",
  callers: reviewers,
  params: reportQuery.extend({ unused_days: z.int().min(0).default(unusedDaysDefault) }),
  async run(query, context, needs: AuditNeeds) {
    const { tenant, caller } = context;
    const { ledger } = tenant;
    const operator = await operatorOf(needs, context);
    await headAfter(context);
    // Nothing is awaited between these, so the checkpoint is of the very head that the index is asked at.
    const { head, keys } = ledger;
    const now = tenant.clock();
    const scope = await needs.audit.ask(ledger, "scopeOfReport", query, now);
    const signed = await signReportHead(tenant, head, needs.witnesses);
    await headAfter(context, { type: "ReportIssued", data: scope.period });

    const names = [...(await needs.people.namesOf(context))].map(([person, name]) => ({ person, name }));
    const about = { names, version, tenant: tenant.name, issued_at: isoTime(now), rid: caller.rid, operator, query };
    return {
      lines: asLines(signedPieces(needs, context, { format: currentFormat, ...about, ...scope, ...signed }, keys)),
    };
  },
});
