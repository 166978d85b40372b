import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { eventually, open, readiness, servingNode, times } from "../fleet/support.js";
import { startNode, startProcess } from "../support/chassis.js";
import { startEsdbDouble } from "../support/esdb/double.js";
import { lacksPostgres, sql, startPostgres, startReplicatedPostgres } from "../support/postgres.js";
import { start } from "../support/processes.js";
import { mintToken, setUpRelease } from "../support/release.js";
import { lacks } from "../support/scratch.js";

const get = (node, path) => fetch(node.url + path);

describe("/readyz", () => {
  // A limit on the server's file size stands in for a full disk.
  test.skipIf(lacks("prlimit"))("is 503 while the disk is full, and 200 again with no traffic", async () => {
    const server = await startProcess();
    await setUpRelease(server.client);
    const { token } = await mintToken(server.client);
    const limit = (bytes) => start("prlimit", [`--pid=${server.process.child.pid}`, `--fsize=${bytes}:`]).ended;
    // Writing the heads may have failed meanwhile too, and is tried again only after a pause.
    const makeRoom = () =>
      limit("unlimited").then(() => eventually(async () => expect(await readiness(server)).toBe(200)));
    await limit(0);
    expect(await readiness(server)).toBe(503);
    await server.process.prints(/not ready|"heads"/);
    await makeRoom();

    // Room for a few more pages, which one large commit overruns.
    await limit(statSync(join(server.data, "ledger.db-wal")).size + 30_000);
    const large = { name: "LARGE", value_base64: Buffer.alloc(60_000, "x").toString("base64") };
    await expect(server.client.call("secret/set", large)).rejects.toMatchObject({ status: 503 });
    expect([await readiness(server), await readiness(server)]).toEqual([503, 503]);
    await makeRoom();
    expect(await open(server, token)).toMatchObject({ status: 200 });
    await server.stop();
  });

  describe.skipIf(lacksPostgres())("on PostgreSQL", () => {
    test("is 503 while the synchronous standby is down, with no traffic", async () => {
      const { primary, standby, destroy } = await startReplicatedPostgres();
      onTestFinished(destroy);
      const { node, token } = await servingNode({ store: primary.url("postgres") });
      expect(await readiness(node)).toBe(200);
      await standby.stop();
      expect(await readiness(node)).toBe(503);
      await standby.start();
      await eventually(async () => expect(await readiness(node)).toBe(200));
      expect(await open(node, token)).toMatchObject({ status: 200 });
      await node.stop();
    });

    test("is 503 while events alone are refused", async () => {
      const postgres = await startPostgres();
      onTestFinished(postgres.destroy);
      const store = postgres.url("postgres");
      const { node, token } = await servingNode({ store });
      await sql(store, "CREATE TRIGGER no_room BEFORE INSERT ON events EXECUTE FUNCTION txco_refuse()");
      expect(await open(node, token)).toMatchObject({ status: 503 });
      expect(await readiness(node)).toBe(503);
      await sql(store, "DROP TRIGGER no_room ON events");
      expect(await readiness(node)).toBe(200);
      await node.stop();
    });
  });

  test("shares its writes to the store among those who ask", async () => {
    const double = await startEsdbDouble();
    onTestFinished(() => double.stop());
    const node = await startNode({ store: double.url });
    const [before, started] = [double.emptyAppends(), performance.now()];
    expect(await times(100, () => readiness(node))).toEqual(Array(100).fill(200));
    const checksMax = 1 + Math.ceil((performance.now() - started) / 250);
    expect(double.emptyAppends() - before).toBeLessThanOrEqual(2 * checksMax);
    await node.stop();
  });
});

test("every counter has all of its series before anything is counted", async () => {
  const { node, token } = await servingNode();
  const samples = async () => (await (await get(node, "/metrics")).text()).match(/^txco_.*/gm);
  const names = (lines) => lines.map((line) => line.split(" ")[0]);
  const atFirst = await samples();
  expect(atFirst.filter((line) => line.startsWith("txco_presentations_total"))).toEqual(
    ["released", "called", "used", "denied", "unavailable"].map(
      (outcome) => `txco_presentations_total{outcome="${outcome}"} 0`,
    ),
  );
  await Promise.all([open(node, token), open(node, "forged")]);
  const later = await samples();
  expect(names(later)).toEqual(names(atFirst));
  expect(later).toContain('txco_presentations_total{outcome="released"} 1');
});

test("OpenAPI names the media type that each kind of route answers with", async () => {
  const node = await startNode();
  const { paths } = await (await get(node, "/openapi.json")).json();
  const tenant = "/v1/tenants/{tenant}";
  const asked = [
    ...["/healthz", "/readyz", "/metrics", "/openapi.json"].map((path) => [path, "get"]),
    ...["ledger/export", "ledger/backup", "ops/secret/list"].map((name) => [`${tenant}/${name}`, "post"]),
  ];
  for (const [path, method] of asked) {
    const headers = { authorization: `Bearer ${node.token}` };
    const answer = await fetch(node.url + path.replace("{tenant}", "default"), { method, headers });
    await answer.text();
    const sent = answer.headers.get("content-type").split(";")[0];
    expect([answer.status, Object.keys(paths[path][method].responses[200].content)], path).toEqual([200, [sent]]);
  }
  const streamed = Object.keys(paths).filter((path) => /\}\/(feeds|ledger|audit)\//.test(path));
  expect(streamed.length).toBeGreaterThan(3);
  for (const path of streamed) {
    const { 200: success, default: failure } = paths[path].post.responses;
    expect(success.content, path).toEqual({
      "application/x-ndjson": { schema: expect.objectContaining({ type: "array" }) },
    });
    expect(Object.keys(failure.content), path).toEqual(["application/json"]);
  }
  expect(Object.keys(paths["/readyz"].get.responses)).toEqual(["200", "503"]);
});
