import { chmodSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { manualClock, startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { principal } from "../support/release.js";
import { scratch, writeFiles } from "../support/scratch.js";
import { patience, values } from "../support/tenant.js";
import { cannotIsolate, daemons, isolatedWork, processesWith, uniqueSleep, waitForGo } from "./support.js";

// Its clock stands still, so that a renewal which comes late does not find its grant expired.
const node = await startNode({ clock: manualClock() });

describe.skipIf(cannotIsolate)("txco run --isolate", () => {
  test("gives exact bytes, masks, passes stdin on, and lets the program open more", async () => {
    const value = Buffer.concat([Buffer.from("'\"$(date)\\ -key-"), Buffer.of(0xff, 0xfe)]);
    const { run, cwd } = await isolatedWork(node, { secrets: { GITHUB_PAT: value } });
    const script = `printf %s "$GH_TOKEN" | tee got; cat; "$TXCO_BIN" sandbox db -- printenv DSN | tee dsn >/dev/stderr; exit 7`;
    expect(await run("--sandbox github --allow db", script, { input: " in" }).ended).toMatchObject({
      code: 7,
      stdout: "[REDACTED] in",
      stderr: "[REDACTED]\n",
    });
    expect(readFileSync(join(cwd, "got"))).toEqual(value);
    expect(readFileSync(join(cwd, "dsn"), "utf8")).toBe(`${values.DB_DSN}\n`);
  });

  test("the program calls capabilities", async () => {
    const crm = { "CAPS/crm.lookup.yaml": "", "1/a.txcl": "EMIT ._cap.output = @cap.input" };
    const { run, call } = await isolatedWork(node, {
      files: { "SANDBOXES/crm.yaml": "capabilities: [crm.lookup]" },
      stacks: { crm },
    });
    await call("grant/put", { principal, kind: "capability", name: "crm.lookup" });
    const { ended } = run("--allow crm", `"$TXCO_BIN" caps call crm.lookup --input '{"a": 1}'`);
    expect(await ended).toMatchObject({ code: 0, stdout: '{"a":1}\n' });
  });

  test("the guide's examples run", async () => {
    const own = await startNode();
    await runExamples("docs/guides/isolation.md", { env: { TXCO_DATA: own.data, HOME: scratch({ ".ssh/id": "" }) } });
  });

  test("the record holds the launcher's claim, through a renewal, and replays", async () => {
    const { run, cwd, events, call, name } = await isolatedWork(node);
    const running = run("--sandbox github --ttl 1 --renew", waitForGo);
    await expect.poll(async () => (await events("RunGrantMinted")).length, patience).toBeGreaterThan(1);
    writeFiles(cwd, { go: "" });
    await running.ended;
    const { items } = await call("audit/runs", {}, null);
    for (const grant of [...items, ...(await call("delegate/list")).items]) expect(grant.isolated).toBe(true);
    expect((await node.cli(["--tenant", name, "trace"])).stdout).toContain("isolated, its launcher says");
    expect((await node.cli(["--tenant", name, "audit", "replay"])).code).toBe(0);
  });

  test.each([
    ["exit 130", { code: 130, signal: null }],
    ["kill -INT $$", { code: null, signal: "SIGINT" }],
    ["kill -KILL $PPID; sleep 100", { code: null, signal: "SIGKILL" }],
    ["kill -TERM 0", { code: null, signal: "SIGTERM" }],
  ])("ends as a program does that runs `%s`", async (script, ending) => {
    const { run } = await isolatedWork(node);
    expect(await run("--sandbox github", script).ended).toMatchObject({ ...ending, stderr: "" });
  });

  test("a program that cannot be started, and a value that no variable can hold, fail as without it", async () => {
    const { start, cwd } = await isolatedWork(node, { secrets: { DB_DSN: "with\0nul" } });
    writeFiles(cwd, { broken: "#!/missing\n" });
    chmodSync(join(cwd, "broken"), 0o755);
    expect((await start("--sandbox github", ["./broken"]).ended).code).toBeOneOf([126, 127]);
    expect((await start("--sandbox db", ["true"]).ended).code).toBe(65);
  });

  test("each signal reaches the program's traps, once", async () => {
    const { run } = await isolatedWork(node);
    const names = ["HUP", "INT", "QUIT", "USR1", "USR2"];
    const traps = names.map((name) => `trap 'echo ${name}' ${name}`).join("; ");
    const running = run("--sandbox github", `ulimit -c 0; ${traps}; trap 'exit 9' TERM; echo up; ${waitForGo}`);
    await running.prints(/up/);
    for (const name of names) {
      running.child.kill(`SIG${name}`);
      await running.prints(new RegExp(name));
    }
    expect(await running.stop("SIGTERM")).toMatchObject({ code: 9, stdout: `up\n${names.join("\n")}\n` });
  });

  test.each(["the program's end", "SIGKILL"])("nothing survives %s", async (how) => {
    const { run, cwd } = await isolatedWork(node);
    const seconds = uniqueSleep();
    const running = run("--sandbox github", `${daemons(seconds)} ${waitForGo}`);
    await expect.poll(() => processesWith(seconds), patience).toHaveLength(2);
    if (how === "SIGKILL") {
      await running.stop("SIGKILL");
      await expect.poll(() => [...processesWith(seconds), ...processesWith(cwd)], patience).toEqual([]);
    } else {
      writeFiles(cwd, { go: "" });
      await running.ended;
      expect([...processesWith(seconds), ...processesWith(cwd)]).toEqual([]);
    }
  });
});
