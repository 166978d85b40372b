import * as z from "zod";
import { importBatch, withdrawClaims } from "../../commands/agents/import.js";
import { markRead, messagesPerPageMax, readHistory, readInbox, sendMessage } from "../../commands/agents/messages.js";
import {
  agentEvents,
  importedBytesMax,
  importedMessage,
  importItemsMax,
  install,
  messageBytesMax,
  messagesPerEventMax,
  storedName,
} from "../../events/agents/teams.js";
import { count } from "../../events/fields.js";
import { text } from "../../events/names.js";
import type { Sealed } from "../../keys/sealing.js";
import { SecretBytes } from "../../keys/secret-bytes.js";
import { defineOp, type OpContext, tenantAdmins } from "../../runtime/op.js";
import { list, listOf, positiveWhole } from "../../runtime/shapes.js";
import { acting, seatOnly, teamCallers } from "./callers.js";
import * as views from "./views.js";

/** JSON may take six bytes for one, and a batch has its envelopes besides. */
const importRequestBytesMax = 8 * importedBytesMax;

function sealBody({ tenant }: OpContext, body: string): Sealed {
  return tenant.values.seal(new SecretBytes(Buffer.from(body)));
}

export const messageOps = {
  "agent/send": defineOp({
    summary: "Send a message as the calling seat. The body is sealed, and is never anything but data.",
    callers: seatOnly,
    params: z.strictObject({ ...acting, to: storedName, body: text(messageBytesMax).min(1, { error: "is empty" }) }),
    result: views.envelope,
    async run({ to, body, ...sender }, context) {
      const sealed = sealBody(context, body);
      return views.envelopeView(await context.submit(sendMessage(sender, to, sealed.ref), [sealed]));
    },
  }),

  "agent/inbox": defineOp({
    summary: "List the seat's oldest unread messages that are later than `after`. It marks nothing as read.",
    callers: seatOnly,
    params: z.strictObject({ ...acting, after: count.optional() }),
    result: listOf(views.message),
    run: async ({ after, ...reader }, context) =>
      list(await views.messageViews(context.tenant, await context.submit(readInbox(reader, after)))),
  }),

  "agent/read": defineOp({
    summary: "Mark messages to the seat as read.",
    callers: seatOnly,
    params: z.strictObject({ team: storedName, messages: z.array(count).max(messagesPerEventMax) }),
    result: z.object({ marked: z.number() }),
    run: async ({ team, messages }, context) => ({ marked: await context.submit(markRead(team, messages)) }),
  }),

  "agent/history": defineOp({
    summary: "List a team's or one agent's latest messages, oldest first. For `more`, pass the first id as `before`.",
    callers: teamCallers,
    params: z.strictObject({
      team: storedName,
      agent: storedName.optional(),
      limit: positiveWhole.max(messagesPerPageMax).default(20),
      before: count.optional(),
    }),
    result: listOf(views.message).extend({ more: z.boolean() }),
    async run(query, context) {
      const { messages, more } = await context.submit(readHistory(query));
      return { ...list(await views.messageViews(context.tenant, messages.toReversed())), more };
    },
  }),

  "agent/import": defineOp({
    summary: "Copy part of an agmsg team, with no authority. It answers how much was new, and is safe to repeat.",
    callers: tenantAdmins,
    bodyBytesMax: importRequestBytesMax,
    params: z.strictObject({
      team: storedName,
      source: install,
      agents: z
        .array(agentEvents.AgentImported.omit({ team: true }))
        .max(importItemsMax)
        .default([]),
      messages: z
        .array(importedMessage.extend({ body: text(importedBytesMax) }))
        .max(importItemsMax)
        .default([]),
    }),
    result: z.object({ agents: z.number(), messages: z.number(), marked_read: z.number() }),
    run({ messages: given, ...batch }, context) {
      const sealed = given.map((message) => ({ message, body: sealBody(context, message.body) }));
      const messages = sealed.map(({ message, body }) => ({ ...message, body: body.ref }));
      return context.submit(
        importBatch({ ...batch, messages }),
        sealed.map(({ body }) => body),
      );
    },
  }),

  "agent/withdraw": defineOp({
    summary: "Withdraw an agmsg install's claim to every contested team but those that it has `kept`.",
    callers: tenantAdmins,
    params: z.strictObject({ source: install, kept: z.array(storedName) }),
    result: z.object({ teams: z.array(z.string()) }),
    run: async ({ source, kept }, context) => ({ teams: await context.submit(withdrawClaims(source, kept)) }),
  }),
};
