import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { expect, vi } from "vitest";
import { stringify } from "yaml";
import { listening } from "../support/origin.js";
import { patience } from "../support/tenant.js";

export const eventually = (check) => vi.waitFor(check, patience);
export const newKey = () => `whsec_${randomBytes(24).toString("base64")}`;

/** A clock that runs, and can be put forward. */
export function skippingClock() {
  let skipped = 0;
  return Object.assign(() => Date.now() + skipped, { skip: (milliseconds) => (skipped += milliseconds) });
}

/** A stand-in for a SIEM, a webhook's endpoint or Slack. `answer` may be replaced; `accepted` are the posts given 2xx. */
export async function startReceiver(answer = (response, _post) => response.end()) {
  const receiver = {
    answer,
    posts: [],
    accepted: [],
    /** The accepted events of a webhook or an OCSF feed. */
    events: () =>
      receiver.accepted.flatMap(({ headers, body }) =>
        headers["content-type"] === "application/json"
          ? JSON.parse(body).events
          : body
              .trimEnd()
              .split("\n")
              .map((line) => JSON.parse(line)),
      ),
    positions: () => receiver.events().map((event) => event.position ?? event.metadata.sequence),
  };
  const server = createServer(async (request, response) => {
    const post = { url: request.url, headers: request.headers, body: await text(request), at: performance.now() };
    receiver.posts.push(post);
    receiver.answer(response, post);
    if (response.headersSent && response.statusCode < 300) receiver.accepted.push(post);
  });
  return Object.assign(receiver, { url: `http://127.0.0.1:${await listening(server)}` });
}

export const answering =
  (status, headers = {}) =>
  (response) =>
    response.writeHead(status, headers).end();

export const tenantFile = (feeds) => ({ "_sys/tenant": { "TENANT.yaml": stringify({ feeds }) } });
export const declare = (client, feeds) => client.call("stack/apply", { stacks: tenantFile(feeds) });
export const listed = async (client) => (await client.call("feed/list", {})).items;

/** Waits until the only feed is listed like this, and answers it. */
export const reaches = (client, state) =>
  eventually(async () => {
    const feeds = await listed(client);
    expect(feeds).toMatchObject([state]);
    return feeds[0];
  });

export const caughtUp = (client) => reaches(client, { state: "current" });
export const range = (from, end) => Array.from({ length: end - from }, (_, index) => from + index);
