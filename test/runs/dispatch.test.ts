import { beforeAll, expect, test } from "vitest";
import { startNode } from "../support/chassis.js";
import { tenantWith } from "./support.js";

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
