import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { count } from "../../events/fields.js";
import { idOf } from "../../events/names.js";
import { signNote } from "../../keys/checkpoint.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { gridSideMax } from "../questions/holdings.js";
import { runsPerPageMax } from "../questions/runs.js";
import { incidentPage, withTimesResolved } from "../report/incident.js";
import { incidentFormat, signedIncident } from "../report/incident-signature.js";
import { who } from "../story/line.js";
import { activityAnswer, holdingsAnswer, peopleAnswer, runsAnswer, timelineAnswer, treeAnswer } from "../views.js";
import { answer, byHandle } from "./answer.js";
import { signReportHead } from "./heads.js";
import type { AuditNeeds } from "./needs.js";
import { at, from, givenCount, lease, limit, principal, run, secret, to } from "./params.js";
import { questionOps } from "./questions.js";

const contains = z.string().max(519).default("").describe("Keep only the names with this text, in either case");
const rowWindow = { first_row: count.default(0), rows: limit(gridSideMax) };

/** The questions that the console draws. Like the trace and `delegate/list`, counts and run grants are not recorded. */
export const viewOps = {
  "audit/activity": defineOp({
    summary: "Count releases, capability calls and refusals in up to 120 equal stretches of time.",
    callers: reviewers,
    params: z.strictObject({ from, to }),
    result: activityAnswer,
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "activity", params),
  }),

  "audit/holdings": defineOp({
    summary: "One window of the grid of principals against the secrets and capabilities that they held at a moment.",
    callers: reviewers,
    params: z.strictObject({
      at,
      principal_contains: contains,
      name_contains: contains,
      ...rowWindow,
      first_column: count.default(0),
      columns: limit(gridSideMax),
    }),
    result: holdingsAnswer,
    // The texts to search for stay out of the record, since a leaked value may have been pasted there.
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "holdings", params, { at: params.at }),
  }),

  "audit/people": defineOp({
    summary: "The people, groups and workloads of a moment: what they could run, and what they had received.",
    callers: reviewers,
    params: z.strictObject({ at, ...rowWindow }),
    result: peopleAnswer,
    async run(params, context, needs: AuditNeeds) {
      const roster = await answer(needs, context, "people", params, { at: params.at });
      const names = await needs.people.namesOf(
        context,
        roster.items.map(({ handle }) => handle),
      );
      return { ...roster, items: roster.items.map((person) => ({ ...person, name: names.get(person.handle) })) };
    },
  }),

  "audit/timeline": defineOp({
    summary:
      "A secret's versions, pull policies, holders and releases over a period, or a source's holders and leases.",
    callers: reviewers,
    params: z
      .strictObject({ secret, lease, from, to, ...rowWindow })
      .refine((given) => givenCount(given.secret, given.lease) === 1, {
        error: "name either a secret or a lease's source",
      }),
    result: timelineAnswer,
    run: (params, context, needs: AuditNeeds) =>
      answer(needs, context, "timeline", params, { ...params, rows: undefined, first_row: undefined }),
  }),

  "audit/incident": defineOp({
    summary: "The answer of `audit/exposure` as one signed HTML page that needs no other file.",
    callers: reviewers,
    params: questionOps["audit/exposure"].params,
    result: z.object({ position: z.number(), html: z.string() }),
    async run(asked, context, needs: AuditNeeds) {
      const { ledger } = context.tenant;
      const now = context.tenant.clock();
      const resolved = withTimesResolved(await byHandle(needs, context, asked), now);
      const exposure = await answer(needs, context, "exposure", resolved, resolved);
      const { position } = exposure;
      const pinned = Object.entries({ ...resolved, at: position < 0 ? resolved.at : `@${position}` });
      const question = Object.fromEntries(pinned.filter((entry): entry is [string, string] => entry[1] !== undefined));
      const about = { format: incidentFormat, tenant: ledger.tenant, issued_at: isoTime(now), question } as const;
      const { head, keys } = ledger;
      const manifest = { ...about, ...(await signReportHead(context.tenant, head, needs.witnesses)) };
      const page = incidentPage(manifest, exposure, who(context.caller.actor));
      return { position, html: signedIncident(page, manifest, (text) => signNote(ledger.origin, keys, text)) };
    },
  }),

  "audit/runs": defineOp({
    summary: "Find run grants, newest first, with how each one's budget went and what ended it.",
    callers: reviewers,
    params: z.strictObject({
      run,
      principal,
      only: z.enum(["live", "parents"]).optional(),
      before: count.optional(),
      limit: limit(runsPerPageMax),
    }),
    result: runsAnswer,
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "runs", params),
  }),

  "audit/tree": defineOp({
    summary: "The tree of run grants that one is in, from its root. A grant's `children` counts any that are left out.",
    callers: reviewers,
    params: z.strictObject({ grant: idOf("rgr") }),
    result: treeAnswer,
    run: (params, context, needs: AuditNeeds) => answer(needs, context, "tree", params),
  }),
};
