import { beforeAll, expect, test, vi } from "vitest";
import { recordedRulesMax } from "../../src/events/stacks/runs.js";
import { stackRunLimits } from "../../src/features/stacks/stack-runs.js";
import { runStack } from "../../src/rules/index.js";
import { driveRun } from "../../src/runtime/drive-run.js";
import { stacksOf } from "../rules/support.js";
import { startNode } from "../support/chassis.js";
import { scratch } from "../support/scratch.js";
import { startService, tenantWith } from "../support/stack-runs.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

const create = (principal) => `EXEC "txco://principal/create" WITH principal = "${principal}"`;

test("a run's events tell it in order, and hold none of its data", async () => {
  const tenant = await tenantWith(node, {
    app: {
      "1/greet.txcl": 'EMIT .greeting = &concat("hello ", .who), .src = @src',
      "2/create.txcl": create("service:app"),
      "3/get.txcl": 'EXEC "txco://delegate/get" WITH id = .who',
    },
  });
  const envelope = await tenant.dispatch("app", { who: "private" });
  expect(envelope).toMatchObject({ greeting: "hello private", src: "dispatch", _principal: { created: true } });

  const story = (await tenant.events()).filter(({ rid }) => rid === envelope._txc.rid);
  const get = { stack: "app", file: "3/get.txcl", op: "txco://delegate/get" };
  const first = [
    { stack: "app", file: "1/greet.txcl" },
    { stack: "app", file: "2/create.txcl", op: "txco://principal/create" },
  ];
  expect(story.map(({ type, data }) => [type, data])).toEqual([
    ["StackRunStarted", { stack: "app", src: "dispatch", deployment: story[0].position - 1 }],
    ["RulesFired", { rules: first }],
    ["PrincipalCreated", expect.anything()],
    ["RulesFired", { rules: [get] }],
    ["RulesFired", { rules: [{ ...get, error: "the op failed" }] }],
    ["StackRunEnded", { stack: "app", outcome: "done", fired: 3, ms: expect.any(Number) }],
  ]);
});

test("the trace shows an address without its credentials or query", async () => {
  const { url } = await startService();
  const tenant = await tenantWith(node, {
    app: {
      "1/a.txcl": `EXEC "${url}/hook?key=hidden#part"`,
      "1/b.txcl": `EXEC "${url.replace("//", "//user:hid@den@")}/hook"`,
    },
  });
  await tenant.dispatch("app");
  const ops = (await tenant.data("RulesFired")).flatMap(({ rules }) => rules.map(({ op }) => op));
  expect(new Set(ops)).toEqual(new Set([`${url}/hook`]));
});

test("input sets no @ field", async () => {
  const tenant = await tenantWith(node, { app: { "1/a.txcl": "EMIT .a = 1", "2/b.txcl": "EMIT .b = 2" } });
  const envelope = await tenant.dispatch("app", { _txc: { src: "cap", halt: true, cap: { name: "x" } } });
  expect(envelope).toEqual({ a: 1, b: 2, _txc: { src: "dispatch", rid: expect.stringMatching(/^rid_/) } });
});

test("a run keeps the versions that it began with", async () => {
  const service = await startService({ held: true });
  const version = (number) => ({
    app: { "1/wait.txcl": `EXEC "${service.url}"`, "2/jump.txcl": `EMIT .app = ${number}, @goto = "next/0"` },
    next: { "1/a.txcl": `EMIT .next = ${number}` },
  });
  const tenant = await tenantWith(node, version(1));
  const running = tenant.dispatch("app");
  await service.called();
  await tenant.apply(version(2));
  service.release();
  expect(await running).toMatchObject({ app: 1, next: 1 });
  expect(await tenant.dispatch("app")).toMatchObject({ app: 2, next: 2 });
});

test("a run that loops fails, and lists no more than the limit of rules", async () => {
  const tenant = await tenantWith(node, { app: { "1/a.txcl": 'EMIT @goto = "1"' } });
  await expect(tenant.dispatch("app")).rejects.toMatchObject({
    code: "txco_stack_run_failed",
    message: expect.stringMatching(/loops; see: txco trace rid_/),
  });
  expect(await tenant.data("StackRunEnded")).toMatchObject([{ outcome: "loop", fired: 500 }]);
  expect((await tenant.data("RulesFired")).flatMap(({ rules }) => rules)).toHaveLength(recordedRulesMax);
});

test("a run that only computes lets other work go first, so its timeout can end it", async () => {
  const spin = 'EMIT .hash = &sha256(&repeat("x", 1300000)), @goto = "1"';
  const stacks = stacksOf({ "app/1/spin": spin });
  const steps = runStack({ stacks, stack: "app", envelope: {}, now: Date.now, uuid: () => "" });
  const callOps = vi.fn();
  expect(await driveRun(steps, AbortSignal.timeout(1), callOps)).toBeUndefined();
  expect(callOps).not.toHaveBeenCalled();
});

test("after a jump, an op is told of the deployed stack whose rule called it", async () => {
  const tenant = await tenantWith(node, {
    app: { "1/jump.txcl": "EMIT @goto = .to" },
    web: { "1/create.txcl": create("service:web") },
  });
  await tenant.dispatch("app", { to: "web/made up/1" });
  const [created] = await tenant.events("PrincipalCreated");
  expect(created.actor).toEqual({ kind: "rule", stack: "web", rule: "1/create.txcl" });
});

test.each(["_grant", "_grant/more", "_sys/boot"])("neither a dispatch nor a jump enters %s", async (name) => {
  const tenant = await tenantWith(node, {
    app: { "1/jump.txcl": `EMIT @goto = "${name}/0"` },
    [name]: { "1/create.txcl": create("service:never") },
  });
  await expect(tenant.dispatch(name)).rejects.toMatchObject({ code: "txco_stack_invalid_arg" });
  await expect(tenant.dispatch("app")).rejects.toMatchObject({ code: "txco_stack_run_failed" });
  expect(await tenant.events("PrincipalCreated")).toEqual([]);
});

test("a stack credential dispatches only its own stack, and no lesser role any", async () => {
  const rule = { "1/a.txcl": "EMIT .ran = true" };
  const tenant = await tenantWith(node, { app: rule, apple: rule });
  const as = async (terms) => {
    const { token } = await tenant.client.call("token/create", terms);
    return (name) => node.clientFor({ tenant: tenant.name, token }).call("stack/dispatch", { stack: name });
  };
  const [own, auditor] = [await as({ role: "stack", stack: "app" }), await as({ role: "auditor" })];
  expect(await own("app")).toMatchObject({ ran: true });
  await expect(own("apple")).rejects.toMatchObject({ status: 403 });
  await expect(auditor("app")).rejects.toMatchObject({ status: 403 });
});

test("a suspended tenant runs nothing, even for an admin", async () => {
  const tenant = await tenantWith(node, { app: { "1/a.txcl": "EMIT .ran = true" } });
  await tenant.client.call("tenant/suspend", { name: tenant.name });
  await expect(tenant.dispatch("app")).rejects.toThrow(/is suspended/);
  expect(await tenant.events("StackRunStarted")).toEqual([]);
});

test("a caller past its share of runs is refused at once", async () => {
  const service = await startService({ held: true });
  const tenant = await tenantWith(node, { app: { "1/wait.txcl": `EXEC "${service.url}" WITH timeout = "1m"` } });
  const running = Array.from({ length: stackRunLimits.shareMax }, () => tenant.dispatch("app"));
  await service.called(running.length);
  await expect(tenant.dispatch("app")).rejects.toMatchObject({ code: "txco_stack_unavailable" });
  service.release();
  await Promise.all(running);
  await tenant.dispatch("app");
});

test("shutting down ends a run, on the record", async () => {
  const [stopping, service] = [await startNode(), await startService({ held: true })];
  const tenant = await tenantWith(stopping, {
    app: { "1/wait.txcl": `EXEC "${service.url}"`, "2/create.txcl": create("service:never") },
  });
  const running = tenant.dispatch("app").catch(({ code }) => code);
  await service.called();
  await stopping.stop();
  expect(await running).toBe("txco_stack_unavailable");
  const events = await (await startNode({ data: stopping.data })).events(tenant.name);
  expect(events.at(-1).data).toMatchObject({ outcome: "stopped", fired: 1 });
});

test("txco dispatch reads a file as Windows saves it, and names the fault of bad input", async () => {
  const { name, dispatch } = await tenantWith(node, { app: { "1/a.txcl": "EMIT .seen = .word" } });
  const text = '\uFEFF{"word": "café"}\r\n';
  const cwd = scratch({ "in.json": Buffer.from(text, "utf16le") });
  const run = (given, input) => node.cli(["--tenant", name, "dispatch", "app", "--input", given], { cwd, input });
  const [file, piped, broken] = await Promise.all([run("@in.json"), run("-", text), run("{word: hush}")]);
  expect([file, piped].map(({ stdout }) => JSON.parse(stdout).seen)).toEqual(["café", "café"]);
  expect(broken).toMatchObject({ code: 2, stderr: expect.stringMatching(/^txco: --input is not JSON(?!.*hush)/) });

  await expect(dispatch("absent")).rejects.toMatchObject({ code: "txco_stack_not_found" });
  const deep = JSON.parse(`${'{"a":'.repeat(1000)}1${"}".repeat(1000)}`);
  await expect(dispatch("app", deep)).rejects.toThrow("nested at most 100 deep");
});
