import * as z from "zod";
import { isoTime } from "../../commands/decision.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { noParams, timestamp } from "../../runtime/shapes.js";
import { type ConsoleSessions, randomSecret } from "./sessions.js";

export const consoleOps = {
  "console/link": defineOp({
    summary: "A link that signs one browser in to the console, once, within five minutes.",
    callers: reviewers,
    params: noParams,
    result: z.object({ path: z.string().describe("To put after this listener's address"), expires_at: timestamp }),
    async run(_params, { tenant, caller }, { links }: ConsoleSessions) {
      const code = randomSecret();
      const until = await links.add(code, { tenant: tenant.name, actor: caller.actor });
      // A browser sends a fragment to no server, so the code is in no access log and no Referer.
      return { path: `/console/${tenant.name}/#code=${code}`, expires_at: isoTime(until) };
    },
  }),
};
