// How a request travels to the chassis and its answer back: the head as JSON in one header, the body as it is. So a
// load balancer on the way adds nothing to either, and an origin's answer is never taken for the chassis's own.

import type { IncomingMessage, ServerResponse } from "node:http";
import * as z from "zod";
import { parseJsonAs } from "../system/parse-json.js";
import {
  bodyOf,
  type HeaderList,
  type OriginAnswer,
  type OriginRequest,
  ownAnswer,
  wholeBody,
  writeAnswer,
} from "./messages.js";

export const networkPath = "/v1/network";
export const requestHeader = "txco-request";
const answerHeader = "txco-answer";

const reasonBytesMax = 2048;
const token = /^[!#-'*+.^-`|~0-9A-Za-z-]+$/;
const headerList = z.array(z.tuple([z.string().regex(token), z.string().regex(/^[\t -~\x80-\xff]*$/)]));

const requestHead = z.strictObject({
  origin: z
    .string()
    .max(280)
    .refine((origin) => /^https?:/.test(origin) && URL.parse(origin)?.origin === origin),
  method: z.string().regex(/^[A-Z-]{1,32}$/),
  path: z.string().regex(/^[!-~\x80-\xff]+$/),
  headers: headerList.default([]),
  reason: z
    .string()
    .refine((reason) => Buffer.byteLength(reason) <= reasonBytesMax)
    .optional(),
  /** The caller holds its body back until it hears `102 Processing`. */
  waits: z.boolean().optional(),
});
const answerHead = z.object({ status: z.int().min(200).max(999), headers: headerList });

/** What work is told of one origin of its grant. */
export const originView = z.object({
  origin: z.string(),
  sandbox: z.string(),
  allow: z.array(z.string()).optional().describe("Present if the chassis adds a secret"),
  placeholder: z.string().optional(),
  base_url: z.string().optional(),
  base_path: z.string().optional(),
});
export type OriginView = z.infer<typeof originView>;

export function encodeHead(head: object): string {
  return JSON.stringify(head).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

function decodeHead<Head>(schema: z.ZodType<Head>, header: string | string[] | undefined): Head | undefined {
  return parseJsonAs(schema, String(header));
}

/** Undefined for an answer of the chassis's own. */
export function originAnswerIn(response: IncomingMessage): OriginAnswer | undefined {
  const header = response.headers[answerHeader];
  const head = header === undefined ? undefined : decodeHead(answerHead, header);
  return head && { ...head, body: wholeBody(response) ?? response, fromOrigin: true };
}

/** Serves one `POST /v1/network`. `send` calls `proceed` once it is ready to read the body. */
export async function serveNetworkRequest(
  request: IncomingMessage,
  response: ServerResponse,
  send: (request: OriginRequest, proceed: () => void) => Promise<OriginAnswer>,
): Promise<void> {
  const head = decodeHead(requestHead, request.headers[requestHeader]);
  if (head === undefined) {
    const expected = 'Txco-Request must be JSON such as {"origin":"https://api.github.com","method":"GET","path":"/"}';
    return writeAnswer(response, ownAnswer(400, "bad_request", expected));
  }
  const proceed = (): void => void (head.waits && response.writeProcessing());
  const answer = await send({ ...head, ...bodyOf(request, response) }, proceed);
  if (!answer.fromOrigin) return writeAnswer(response, answer);
  const headers: HeaderList = [
    [answerHeader, encodeHead({ status: answer.status, headers: answer.headers })],
    ["content-type", "application/octet-stream"],
    ["cache-control", "no-store, no-transform"],
    ["x-accel-buffering", "no"],
  ];
  writeAnswer(response, { ...answer, status: 200, headers });
}
