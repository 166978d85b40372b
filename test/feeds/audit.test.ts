import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { setSecret } from "../support/release.js";
import { scratch } from "../support/scratch.js";
import { fails, newTenant } from "../support/tenant.js";
import { answering, caughtUp, declare, newKey, reaches, skippingClock, startReceiver, tenantFile } from "./support.js";

const clock = skippingClock();
const day = 86_400_000;
const node = await startNode({ clock, allowEgress: "127.0.0.1" });

describe("a secret that a feed uses", async () => {
  const [tenant, receiver] = [await newTenant(node), await startReceiver()];
  const { client } = tenant;
  const operator = await tenant.credential({ role: "operator" });
  await setSecret(client, "HOOK_KEY", newKey());
  const out = {
    url: receiver.url,
    format: "webhook",
    authorization: "secret:GITHUB_PAT",
    signing_key: "secret:HOOK_KEY",
  };
  await declare(operator.client, { out });
  await caughtUp(client);
  clock.skip(10 * day);
  await tenant.mint();
  await caughtUp(client);
  const releases = async (secret, from) => (await client.call("audit/releases", { secret, from })).items;

  test("is recorded once, and is in the releases of a later period", async () => {
    expect(await tenant.events("FeedSecretUsed")).toHaveLength(2);
    const use = { kind: "feed_use", feed: "out", target: receiver.url, version: 1, credentials: [operator.id] };
    for (const from of [undefined, "1d"]) expect(await releases("GITHUB_PAT", from)).toMatchObject([use]);
  });

  test("is among its holders, on its timeline, and in the exposure of whoever declared the feed", async () => {
    const { feed_uses } = await client.call("audit/holders", { secret: "GITHUB_PAT" });
    expect(feed_uses).toMatchObject([{ feed: "out", target: receiver.url, in_use: true }]);
    const { stdout } = await node.cli(["--tenant", tenant.name, "audit", "holders", "--secret", "GITHUB_PAT"]);
    expect(stdout).toContain(`the feed out, for ${receiver.url}`);
    expect((await client.call("audit/timeline", { secret: "GITHUB_PAT", from: "1d" })).feeds).toMatchObject([
      { feed: "out" },
    ]);
    expect(await client.call("audit/exposure", { credential: operator.id, from: "1d" })).toMatchObject({
      items: ["GITHUB_PAT", "HOOK_KEY"].map((secret) => ({ secret, feeds: ["out"], rotate: true })),
    });
  });

  test("is in a later period's review, which an export bears out", async () => {
    const [report, exported] = [join(scratch(), "report"), join(scratch(), "export")];
    const cli = (...args) => node.cli(["--tenant", tenant.name, ...args]);
    expect(await cli("audit", "report", "--from", "1d", "--to", "now", "--out", report)).toMatchObject({ code: 0 });
    expect(readFileSync(join(report, "feeds.csv"), "utf8")).toMatch(
      /out,webhook,http\S+,all,\d+,\S+,active,"GITHUB_PAT v1, HOOK_KEY v1"/,
    );
    expect(readFileSync(join(report, "releases.csv"), "utf8")).toContain("feed_use,GITHUB_PAT,tenant,1");
    await cli("ledger", "export", "--out", exported);
    const { key } = await client.call("ledger/checkpoint", {});
    expect(await cli("ledger", "verify", report, exported, "--key", key)).toMatchObject({ code: 0 });
  });

  test("is recorded again for a new destination", async () => {
    await declare(client, { out: { ...out, url: `${receiver.url}/new` } });
    await caughtUp(client);
    expect((await releases("GITHUB_PAT")).map(({ target }) => target)).toEqual([receiver.url, `${receiver.url}/new`]);
  });

  test("is in use until it is replaced, and a signing key for a day more", async () => {
    await Promise.all([setSecret(client, "GITHUB_PAT", "Bearer new"), setSecret(client, "HOOK_KEY", newKey())]);
    const after = async (milliseconds) => {
      await caughtUp(client);
      clock.skip(milliseconds);
      await tenant.mint();
      await caughtUp(client);
      const versions = async (secret) => [...new Set((await releases(secret, "10m")).map(({ version }) => version))];
      const signatures = receiver.posts.at(-1).headers["webhook-signature"].split(" ").length;
      return [await versions("GITHUB_PAT"), await versions("HOOK_KEY"), signatures];
    };
    expect(await after(day / 2)).toEqual([[2], [1, 2], 2]);
    expect((await after(day))[2]).toBe(1);
    expect(await after(day)).toEqual([[2], [2], 1]);
  });
});

describe("TENANT.yaml", async () => {
  const { client, name, credential } = await newTenant(node);
  const receiver = await startReceiver();
  const siem = { url: receiver.url, format: "ocsf", authorization: "secret:SIEM_HEADER" };
  const plan = (feeds) => client.call("stack/plan", { stacks: tenantFile(feeds) });
  const lines = async (feeds) => (await plan(feeds)).changes.map(({ action, text }) => `${action}: ${text}`);

  test.each([
    [{ format: "syslog" }, "must be webhook, ocsf or slack"],
    [{ format: "webhook" }, "needs signing_key"],
    [{ url: "http://siem.example.com" }, "http:// is for loopback only"],
    [{ url: "https://user:pass@siem.example.com" }, "hold no password"],
    [{ url: "https://hooks.slack.com/services/T0/B0/x" }, "store it as a secret"],
    [{ url: undefined }, "is required"],
    [{ authorization: "Bearer abc" }, "must be secret:NAME"],
    [{ types: ["SandboxOpen"] }, "must be an event type"],
    [{ types: [] }, "has no event type"],
    [{ header: "x" }, "the keys here are url"],
  ])("with a feed that has %j is refused", async (mistake, message) => {
    const error = await fails(plan({ siem: { ...siem, ...mistake } }), "txco_stack_invalid_arg", message);
    expect(error.message).not.toMatch(/abc|pass@|T0/);
  });

  test("gives no feed a source's manager, even one that is only delivering up to its removal", async () => {
    const { client } = await newTenant(node);
    const api = { "SOURCES/db.yaml": "postgres: { manager: secret:SIEM_HEADER, member_of: readers }" };
    const apply = (feeds) => client.call("stack/apply", { stacks: { api, ...tenantFile(feeds) } });
    await fails(apply({ siem }), "txco_stack_invalid_arg", "a manager is never handed over");
    const down = await startReceiver(answering(500));
    await setSecret(client, "SIEM_HEADER", "a manager's value");
    await declare(client, { siem: { ...siem, url: down.url } });
    await apply({});
    await reaches(client, { last_error: expect.stringContaining("a manager is never handed over") });
  });

  test("has its feeds in a plan and in an export, and keeps their secrets from editors", async () => {
    const sends = `to ${receiver.url} as ocsf, with the secret SIEM_HEADER as its Authorization header`;
    expect(await lines({ siem })).toEqual([`add_feed: the feed siem sends every event ${sends}`]);
    expect((await plan({ siem })).warnings).toEqual([expect.stringContaining("txco secrets set SIEM_HEADER")]);
    await declare(client, { siem });
    const { stacks } = await client.call("access/export", {});
    expect(stacks).toMatchObject(tenantFile({ siem }));
    expect(await lines({ siem })).toEqual([]);
    expect(await lines({ siem: { ...siem, types: "SandboxOpened" } })).toEqual([
      `change_feed: the feed siem sends SandboxOpened ${sends} (was: every event ${sends})`,
    ]);
    expect(await lines({})).toEqual(["remove_feed: the feed siem ends, once it has delivered this apply"]);

    await client.call("person/add", { handle: "kim" });
    await client.call("stack/apply", { stacks: { api: { "ACCESS.yaml": "editors: [{ person: kim }]" } } });
    const kim = node.clientFor({ tenant: name, token: (await credential({ role: "person", person: "kim" })).token });
    await setSecret(kim, "OWN", "value", { stack: "api" });
    await fails(
      setSecret(kim, "SIEM_HEADER", "value", { stack: "api" }),
      "txco_secret_forbidden",
      "a feed uses SIEM_HEADER",
    );
  });
});
