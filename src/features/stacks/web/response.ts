import type { FastifyReply } from "fastify";
import * as z from "zod";
import { type JsonObject, readPath } from "../../../rules/index.js";

/** The server frames the answer itself. */
const framingHeaders = new Set([
  "connection",
  "content-length",
  "keep-alive",
  "trailer",
  "transfer-encoding",
  "upgrade",
]);

const headerValue = z
  .union([z.string(), z.number(), z.boolean()])
  .transform(String)
  .refine((value) => /^[\t\x20-\x7e\x80-\xff]*$/.test(value));

const webResponse = z.object({
  status: z
    .union([z.number(), z.string().transform(Number)])
    .pipe(z.int().min(200).max(599))
    .nullish(),
  headers: z
    .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), z.union([headerValue, z.array(headerValue)]).nullable())
    .nullish(),
  body: z
    .string()
    .regex(/^[\w+/-]*={0,2}$/)
    .nullish(),
});

const expected: Record<string, string> = {
  status: "@web.res.status must be a number from 200 to 599",
  headers: "@web.res.headers must map header names to one line of Latin-1 text, or a list of them",
  body: '@web.res.body must be base64; write b64"text" or &b64encode(…)',
};

export class MalformedResponse extends Error {}

/** Sends what the rules wrote to `@web.res`. With no body, that is the envelope without its `_` keys. */
export function sendWebResponse(reply: FastifyReply, envelope: JsonObject): FastifyReply {
  const parsed = webResponse.safeParse(readPath(envelope, ["_txc", "web", "res"]) ?? {});
  if (!parsed.success) {
    throw new MalformedResponse(expected[String(parsed.error.issues[0]?.path[0])] ?? "@web.res must be an object");
  }
  const { status, headers, body } = parsed.data;
  // Plain text unless a rule says otherwise, so that a request's own words never become a page.
  reply
    .code(status ?? 200)
    .type(typeof body === "string" ? "text/plain; charset=utf-8" : "application/json; charset=utf-8");
  for (const [name, value] of Object.entries(headers ?? {})) {
    if (value === null || framingHeaders.has(name.toLowerCase())) continue;
    // Fastify takes the content type only as one string.
    reply.header(name, Array.isArray(value) && name.toLowerCase() === "content-type" ? value.at(-1) : value);
  }
  if (typeof body === "string") return reply.send(Buffer.from(body, "base64"));
  const shown = Object.entries(envelope).filter(([key]) => !key.startsWith("_"));
  return reply.send(Buffer.from(JSON.stringify(Object.fromEntries(shown))));
}
