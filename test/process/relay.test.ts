import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { request } from "node:http";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { expect, onTestFinished, test, vi } from "vitest";
import { startRelay } from "../../src/cli/run/relay.js";
import { Masker } from "../../src/masking/index.js";
import { failed, opened, runToEnd } from "../support/stand-in-chassis.js";

async function relayTo(standIn) {
  const masker = new Masker();
  const forward = vi.fn(async () => standIn());
  const relay = await startRelay();
  relay.serve({ token: "the-token", masker, forward });
  onTestFinished(relay.close);
  const ask = async (path, { method = "POST", token = "the-token", body = "{}" } = {}) => {
    const sent = request({ socketPath: relay.socketPath, method, path, headers: { "Txco-Run-Grant": token } });
    const [response] = await once(sent.end(method === "POST" ? body : undefined), "response");
    return { status: response.statusCode, headers: response.headers, body: await json(response) };
  };
  return { ...relay, masker, forward, ask };
}

test("the launcher opens a sandbox through the relay, and its values are then masked", async () => {
  const { binPath, socketPath, masker, forward } = await relayTo(() => opened({ KEY: "s3cr3t" }));
  const env = { PATH: "/usr/bin:/bin", TXCO_RUN_GRANT: "the-token", TXCO_GRANT_SOCK: socketPath };
  const { stdout } = await runToEnd([binPath, "sandbox", "github", "--", "printenv", "KEY"], env);
  expect([stdout, masker.maskText(stdout)]).toEqual(["s3cr3t\n", "[REDACTED]\n"]);
  expect(forward.mock.calls).toEqual([["/v1/open", Buffer.from('{"sandboxes":["github"]}')]]);
});

test("the socket is 0600 in a 0700 folder, and closing removes both even with a call under way", async () => {
  const { socketPath, close, ask, forward } = await relayTo(() => new Promise(() => {}));
  expect([socketPath, dirname(socketPath)].map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o700]);
  const cutOff = expect(ask("/v1/open")).rejects.toThrow();
  await expect.poll(() => forward.mock.calls, { timeout: 30_000 }).toHaveLength(1);
  await close();
  await cutOff;
  expect(existsSync(dirname(socketPath))).toBe(false);
});

test("a capability's answer is passed on with only its txco headers", async () => {
  const { ask } = await relayTo(() => failed(409, { code: "held" }, { "Txco-Rid": "r1", "set-cookie": "a=b" }));
  const answer = await ask("/v1/cap/crm.lookup");
  expect(answer).toMatchObject({ status: 409, headers: { "txco-rid": "r1" }, body: { error: { code: "held" } } });
  expect(answer.headers).not.toHaveProperty("set-cookie");
});

test.each([
  ["another token", "/v1/open", { token: "other" }, 403, "refused"],
  ["no token", "/v1/cap/crm", { token: "" }, 401, "unauthorized"],
  ["another method", "/v1/open", { method: "GET" }, 404, "not_found"],
  ["another route", "/v1/tenants/default/ops/grant/put", {}, 404, "not_found"],
  ["a path that leaves the capabilities", "/v1/cap/../tenants", {}, 404, "no_capability"],
  ["a body over 4 MiB", "/v1/open", { body: "x".repeat(4 * 1024 * 1024 + 1) }, 400, "bad_request"],
])("%s is not forwarded", async (_, path, options, status, code) => {
  const { ask, forward } = await relayTo(() => opened({}));
  expect(await ask(path, options)).toMatchObject({ status, body: { ok: false, error: { code } } });
  expect(forward).not.toHaveBeenCalled();
});

test.each([
  ["the chassis cannot be reached", () => Promise.reject(new Error("down"))],
  ["an opening cannot be read, and so not masked", () => ({ status: 200, headers: {}, body: Buffer.from("s3cr3t") })],
])("the answer is unavailable when %s", async (_, standIn) => {
  const { status, body } = await (await relayTo(standIn)).ask("/v1/open");
  expect([status, body]).toEqual([503, { ok: false, error: { code: "unavailable" } }]);
});
