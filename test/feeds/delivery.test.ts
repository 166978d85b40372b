import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { approvalTenant } from "../approvals/support.js";
import { startNode } from "../support/chassis.js";
import { startOrigin } from "../support/origin.js";
import { setSecret } from "../support/release.js";
import { fails, newTenant, times, typesOf } from "../support/tenant.js";
import { answering, caughtUp, declare, eventually, listed, newKey, range, reaches, startReceiver } from "./support.js";

const node = await startNode({ consoleUrl: "https://txco.example.com/" });

/** A tenant whose one feed, `out`, goes to a new receiver. */
async function fed(settings = {}, answer = undefined) {
  const [tenant, receiver, key] = [await newTenant(node), await startReceiver(answer), newKey()];
  await setSecret(tenant.client, "HOOK_KEY", `${key}\n`);
  const out = { url: `${receiver.url}/in?a=b`, format: "webhook", signing_key: "secret:HOOK_KEY", ...settings };
  await declare(tenant.client, { out });
  const [{ position: start }] = await tenant.events("FeedDeclared");
  const release = async () => tenant.open((await tenant.mintToken()).token);
  const gotEverything = async () => {
    const { position } = await caughtUp(tenant.client);
    expect(receiver.positions()).toEqual(range(start, position));
  };
  return { ...tenant, receiver, key, out, start, release, gotEverything };
}

describe.concurrent("a feed", () => {
  test("sends each event from its apply on, as the trace gives it, signed, and then adds no event", async () => {
    const { client, receiver, key, start, release, gotEverything, events } = await fed();
    await release();
    await gotEverything();
    for (const { body, headers, url } of receiver.posts) {
      expect(new Webhook(key).verify(body, headers)).toEqual(JSON.parse(body));
      expect(() => new Webhook(newKey()).verify(body, headers)).toThrow("No matching signature");
      expect(url).toBe("/in?a=b");
    }
    expect(receiver.events()).toEqual((await client.call("audit/trace", { from: `@${start}` })).items);
    expect(typesOf(await events()).filter((type) => type.startsWith("Feed"))).toEqual([
      "FeedDeclared",
      "FeedSecretUsed",
    ]);
  });

  test("signs with both keys after a rotation", async () => {
    const { client, receiver, key, gotEverything, events } = await fed();
    await gotEverything();
    const next = newKey();
    await setSecret(client, "HOOK_KEY", next);
    await gotEverything();
    const { body, headers } = receiver.posts.at(-1);
    for (const each of [key, next]) expect(new Webhook(each).verify(body, headers)).toHaveProperty("events");
    expect((await events("FeedSecretUsed")).map(({ data }) => data.version)).toEqual([1, 2]);
  });

  test("tries the same batch again under the same id, after Retry-After, while releases go on", async () => {
    const { client, receiver, release, gotEverything } = await fed({}, answering(503, { "retry-after": "2" }));
    await reaches(client, { state: "failing", last_error: "the receiver answered 503" });
    expect(await release()).toHaveProperty("GH_TOKEN");
    receiver.answer = answering(200);
    await gotEverything();
    const [refused, again] = receiver.posts;
    expect([again.headers["webhook-id"], again.body]).toEqual([refused.headers["webhook-id"], refused.body]);
    expect(again.at - refused.at).toBeGreaterThan(1900);
    expect(new Set(receiver.accepted.map(({ headers }) => headers["webhook-id"])).size).toBe(receiver.accepted.length);
    expect((await listed(client))[0]).not.toHaveProperty("last_error");
  });

  test("follows no redirect", async () => {
    const elsewhere = await startReceiver();
    const { client } = await fed({}, answering(307, { location: elsewhere.url }));
    await reaches(client, { state: "failing", last_error: expect.stringContaining("redirects are not followed") });
    expect(elsewhere.posts).toEqual([]);
  });

  test("stops at a 410, which is a finding, until it is rewound", async () => {
    const { client, receiver, start, release, gotEverything } = await fed({}, answering(410));
    const stuck = async () => (await client.call("audit/findings", { kind: "feed_stuck" })).items;
    await reaches(client, { state: "disabled", position: start });
    await release();
    expect(await stuck()).toMatchObject([{ name: "out", message: expect.stringContaining("answered 410") }]);
    receiver.answer = answering(200);
    expect(receiver.posts).toHaveLength(1);
    await client.call("feed/rewind", { name: "out", from: "now" });
    await gotEverything();
    expect(await stuck()).toEqual([]);
  });

  test("has not recovered because new types leave nothing of the batch that failed", async () => {
    const { client, receiver, out, release, events } = await fed({ types: "FeedDeclared" }, answering(410));
    await reaches(client, { state: "disabled" });
    await release();
    receiver.answer = answering(503);
    await declare(client, { out: { ...out, types: "SandboxOpened" } });
    await eventually(() => expect(receiver.posts.length).toBeGreaterThan(1));
    expect(await events("FeedRecovered")).toEqual([]);
  });

  test("takes a 200 with an endless body, and survives an answer that is no HTTP", async () => {
    const { client, receiver, gotEverything } = await fed({}, (response) => response.socket.end("\0rubbish\r\n\r\n"));
    await reaches(client, { last_error: expect.stringContaining("the call to the receiver failed") });
    let open = 0;
    receiver.answer = (response) => {
      const more = () => response.write(Buffer.alloc(65_536), (error) => error || more());
      open += 1;
      response.on("close", () => (open -= 1));
      more();
    };
    await gotEverything();
    await eventually(() => expect(open).toBe(0));
  });

  test("that gets no answer holds up no other feed and no release", async () => {
    const { client, receiver: silent, out, release } = await fed({}, () => {});
    await eventually(() => expect(silent.posts).toHaveLength(1));
    const other = await startReceiver();
    await declare(client, { out, other: { ...out, url: other.url, types: "SandboxOpened" } });
    await release();
    await eventually(() => expect(typesOf(other.events())).toEqual(["SandboxOpened"]));
  });

  test("sends less at once to a receiver that answers 413", async () => {
    const limited = (response, { body }) => answering(JSON.parse(body).events.length > 3 ? 413 : 200)(response);
    const { receiver, release, gotEverything } = await fed({}, limited);
    await Promise.all(times(4, release));
    await gotEverything();
    expect(receiver.posts.length).toBeGreaterThan(receiver.accepted.length);
  });

  test("that is rewound sends again under new ids, from before it began if asked", async () => {
    const { name, receiver, gotEverything, client } = await fed();
    await gotEverything();
    const first = receiver.accepted.splice(0).map(({ headers }) => headers["webhook-id"]);
    expect(await node.json(["--tenant", name, "feed", "rewind", "out", "--from", "1h"])).toEqual({
      name: "out",
      from: 0,
    });
    const { position } = await caughtUp(client);
    expect(receiver.positions()).toEqual(range(0, position));
    expect(first).not.toContain(receiver.accepted[0].headers["webhook-id"]);
    const { stdout } = await node.cli(["--tenant", name, "feed", "list"]);
    expect(stdout).toMatch(new RegExp(`out +webhook +http://\\S+ +current +${position} +0 `));
    await fails(client.call("feed/rewind", { name: "in", from: "1h" }), "txco_feed_not_found", "txco feed list");
    await fails(
      client.call("feed/rewind", { name: "out", from: "yesterday" }),
      "txco_feed_invalid_arg",
      "from: must be a time",
    );
  });

  test("that is removed first delivers up to its removal, and nothing after", async () => {
    const { client, receiver, start, release, events } = await fed({}, answering(500));
    await release();
    await declare(client, {});
    await release();
    await reaches(client, { removed: true, state: "failing" });
    receiver.answer = answering(200);
    await eventually(async () => expect(await listed(client)).toEqual([]));
    const [removal] = await events("FeedRemoved");
    expect(receiver.positions()).toEqual(range(start, removal.position + 1));
    expect(typesOf(receiver.events()).slice(-2)).toEqual(["StacksActivated", "FeedRemoved"]);
  });

  test("that is removed is not given a secret's next version, unless it is declared again", async () => {
    const { client, receiver, out, gotEverything } = await fed({ authorization: "secret:GITHUB_PAT" }, answering(500));
    await reaches(client, { state: "failing" });
    await declare(client, {});
    await setSecret(client, "GITHUB_PAT", "rotated");
    await reaches(client, { last_error: expect.stringContaining("a removed feed gets no new value of GITHUB_PAT") });
    expect(receiver.posts.map(({ headers }) => headers.authorization)).not.toContain("rotated");
    receiver.answer = answering(200);
    await declare(client, { out });
    await gotEverything();
  });

  test("is dropped only once it is removed, on the record, and by no auditor", async () => {
    const { client, start, credential } = await fed({}, answering(500));
    const drop = (by) => by.call("feed/drop", { name: "out" });
    await fails(drop(client), "txco_feed_conflict", "TENANT.yaml");
    await declare(client, {});
    const auditor = (await credential({ role: "auditor" })).client;
    await fails(drop(auditor), "txco_feed_forbidden");
    await fails(auditor.call("feed/rewind", { name: "out", from: "1h" }), "txco_feed_forbidden");
    expect(await drop(client)).toEqual({ name: "out", undelivered_from: start });
    expect(await listed(auditor)).toEqual([]);
  });

  test("whose address is corrected carries on from where it was", async () => {
    const { client, out, start } = await fed({}, answering(404));
    await reaches(client, { state: "failing" });
    const right = await startReceiver();
    await declare(client, { out: { ...out, url: right.url } });
    const { position } = await caughtUp(client);
    expect(right.positions()).toEqual(range(start, position));
  });

  test("waits for a secret that is missing or unfit, and stops when it is revoked", async () => {
    const { client, receiver, gotEverything } = await fed({ format: "ocsf", authorization: "secret:HEADER" });
    await reaches(client, { last_error: expect.stringContaining("txco secrets set HEADER") });
    await setSecret(client, "HEADER", "Bearer a\r\nX-More: b");
    await reaches(client, { last_error: "the secret HEADER must be one line of ASCII, such as Bearer TOKEN" });
    expect(receiver.posts).toEqual([]);
    await setSecret(client, "HEADER", "Splunk 0123\n");
    await gotEverything();
    expect(receiver.posts[0].headers.authorization).toBe("Splunk 0123");
    const sent = receiver.posts.length;
    await client.call("secret/revoke", { name: "HEADER" });
    await reaches(client, { last_error: expect.stringContaining("there is no secret HEADER") });
    expect(receiver.posts).toHaveLength(sent);
  });

  test("trusts a private authority only when it is given one", async () => {
    const siem = await startOrigin((request, response) => request.resume().on("end", () => response.end()));
    const { client, out } = await fed({ url: siem.origin });
    await reaches(client, { last_error: expect.stringMatching(/failed \(\w*(CERT|VERIFY)/) });
    await declare(client, { out: { ...out, ca: siem.ca } });
    await caughtUp(client);
    expect(siem.seen).not.toEqual([]);
  });

  test("reaches no private address that an operator chose, by file or by secret, and names no secret one", async () => {
    const [tenant, receiver] = [await newTenant(node), await startReceiver()];
    const operator = (await tenant.credential({ role: "operator" })).client;
    const refused = { last_error: expect.stringMatching(/^the receiver is a loopback.*--allow-egress/) };
    await declare(operator, { out: { url: receiver.url, format: "ocsf" } });
    await reaches(operator, refused);
    await declare(operator, {});
    await tenant.client.call("stack/apply", { stacks: { "_sys/tenant": { "TENANT.yaml": "feeds:\n" } } });
    await tenant.client.call("feed/rewind", { name: "out", from: "@0" });
    await reaches(operator, { ...refused, removed: true, position: 0 });
    await tenant.client.call("feed/drop", { name: "out" });

    const address = `${receiver.url.replace("127.0.0.1", "localhost")}/T0/s3cr3t`;
    await setSecret(operator, "ADDRESS", address);
    await declare(tenant.client, { out: { url: "secret:ADDRESS", format: "ocsf" } });
    const shown = await reaches(operator, { ...refused, url: "secret:ADDRESS" });
    expect(receiver.posts).toEqual([]);
    await setSecret(tenant.client, "ADDRESS", address);
    await caughtUp(operator);
    expect(receiver.posts[0].url).toBe("/T0/s3cr3t");
    expect(JSON.stringify([shown, await tenant.events()])).not.toMatch(/localhost|s3cr3t/);
  });

  test("to Slack links a request for approval to its page", async () => {
    const receiver = await startReceiver();
    const feeds = { chat: { url: receiver.url, format: "slack", types: ["ApprovalRequested"] } };
    const { name, hold } = await approvalTenant(node, { tenant: { feeds } });
    const id = await hold();
    await eventually(() => expect(receiver.posts).toHaveLength(1));
    expect(JSON.parse(receiver.posts[0].body).text).toContain(
      `<https://txco.example.com/console/${name}/approvals?id=${id}|Review>`,
    );
  });

  test("to Slack keeps what people typed as text, links to the console, and sends one message a second", async () => {
    const { name, client, receiver, events } = await fed({
      format: "slack",
      types: ["TenantSuspended", "TenantResumed"],
    });
    await node.client.call("tenant/suspend", { name, reason: "<!channel> & <https://evil.example|ok>\u202e\nmore" });
    await eventually(() => expect(receiver.posts).toHaveLength(1));
    await node.client.call("tenant/resume", { name });
    await caughtUp(client);
    const [{ position }] = await events("TenantSuspended");
    const [first, second] = receiver.posts;
    expect(JSON.parse(first.body).text.replace(/^admin \S+/, "")).toBe(
      String.raw` suspended the tenant: "&lt;!channel&gt; &amp; &lt;https://evil.example|ok&gt;\u202e\nmore" ` +
        `<https://txco.example.com/console/${name}/trace?before=${position + 1}&amp;open=${position}|Details>`,
    );
    expect(second.at - first.at).toBeGreaterThan(990);
  });
});
