import { existsSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { isAlive } from "../../src/lifecycle/processes.js";
import { cannotIsolate } from "../isolation/support.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { LeakScanner } from "../support/leaks.js";
import { start } from "../support/processes.js";
import { principal, setUpRelease, stack } from "../support/release.js";
import { lacks, scratch } from "../support/scratch.js";
import { eventually, team } from "./support.js";
import { commandLinesOf, hostCrew, politeProgram } from "./workers.js";

let node;
beforeAll(async () => {
  node = await startNode();
});

describe.skipIf(lacks("tmux"))("tmux, on a private socket", () => {
  function privateServer() {
    const home = scratch();
    const socket = join(home, "tmux");
    const env = { HOME: home, XDG_CONFIG_HOME: home, TMUX: "", TMUX_PANE: "" };
    const tmux = async (...args) => (await start("tmux", ["-S", socket, ...args], { env }).ended).stdout.trim();
    atEnd(() => tmux("kill-server"));
    const panes = async () => (await tmux("list-panes", "-a", "-F", "#{pane_id}")).split("\n");
    return { socket, env, tmux, panes, flags: ["--placement", "tmux", "--tmux-socket", socket] };
  }

  test.skipIf(cannotIsolate)(
    "an isolated worker has the pane's keyboard and screen, and not tmux's socket",
    async () => {
      const { socket, env, tmux, flags, panes } = privateServer();
      const crew = await hostCrew(node, { env });
      const program = `: >started; read -r typed </dev/tty; [ -e ${socket} ] || echo "got $typed[$TMUX]"; sleep 300`;
      await crew.launch({ flags: [...flags, "--isolate"], program });
      await tmux("send-keys", "hello", "Enter");
      await eventually(async () => expect(await tmux("capture-pane", "-p")).toContain("got hello[]"));
      expect((await crew.despawn()).json.state).toBe("completed");
      expect(await panes()).toEqual([""]);
    },
  );

  test("a worker gets its secret and a terminal, and neither tmux nor the screen ever holds a secret", async () => {
    const { env, tmux, flags } = privateServer();
    const leaks = new LeakScanner();
    const crew = await hostCrew(node, { env });
    const secret = leaks.plant("the secret");
    await setUpRelease(crew.admin, { secrets: { GITHUB_PAT: secret } });
    const { token } = await crew.admin.call("token/create", { role: "runner", stack, principal, allow: ["github"] });
    const worker = await crew.launch({
      flags: [...flags, "--principal", principal, "--sandbox", "github"],
      program: `test -t 1 && echo "$GH_TOKEN $OWN $TMUX_PANE" > got; echo "token $GH_TOKEN."; ${politeProgram}`,
      env: { TXCO_TOKEN: leaks.watch("the runner credential", token), OWN: leaks.plant("the lead's own secret") },
    });
    expect(readFileSync(join(crew.project, "got"), "utf8")).toMatch(new RegExp(`^${secret} planted\\w+ %0\n`));
    await eventually(async () => expect(await tmux("capture-pane", "-p")).toContain("token [REDACTED]."));

    leaks.watch("the lead's seat", crew.lead.token);
    leaks.watch("the worker's seat", JSON.parse(readFileSync(worker.local.seatFile, "utf8")).token);
    const { server } = worker.spawned.placement.pane;
    const global = await tmux("show-environment", "-g");
    const seen = [
      global,
      await tmux("show-environment"),
      await tmux("list-panes", "-F", "#{pane_start_command}"),
      commandLinesOf([server, worker.leader]),
    ];
    expect(leaks.findIn("tmux", seen)).toEqual([]);
    expect(global).not.toContain("TXCO_");

    expect((await crew.despawn()).json.state).toBe("completed");
    expect([worker.signals(), isAlive(server)]).toEqual(["TERM\n", false]);
  });

  test("inside tmux, ctrl:despawn closes no pane, and a control closes the worker's alone", async () => {
    const { socket, env, tmux, panes } = privateServer();
    await tmux("new-session", "-d", "sleep 300", ";", "set", "-g", "remain-on-exit", "on");
    const crew = await hostCrew(node, { env: { ...env, TMUX: `${socket},1,0`, TMUX_PANE: "%0" } });
    await crew.launch({ flags: ["--placement", "tmux"], program: `: > started; exec "$TXCO_BIN" agent watch crew` });
    await crew.lead.call("agent/send", { team, to: "worker", body: "ctrl:despawn" });
    await eventually(async () => expect(await tmux("capture-pane", "-p", "-J", "-t", "%1")).toContain("ctrl:despawn"));
    expect(await panes()).toEqual(["%0", "%1"]);
    expect((await crew.despawn()).json.state).toBe("completed");
    expect(await panes()).toEqual(["%0"]);
  });

  test("tmux placement mismatch: a pane id that a new server has reused is not the target", async () => {
    const { env, tmux, panes, flags } = privateServer();
    const crew = await hostCrew(node, { env });
    const worker = await crew.launch({ flags });
    await worker.kill("watcher");
    await tmux("kill-server");
    await worker.gone();
    await eventually(() => expect(isAlive(worker.spawned.placement.pane.server)).toBe(false));
    await tmux("new-session", "-d", "sleep 300");
    expect((await crew.despawn(["--force"])).json.outcome).toBe("gone");
    expect(await panes()).toEqual([worker.spawned.placement.pane.id]);
  });

  test("tmux placement mismatch: a pane that now runs something else is not closed", async () => {
    const { env, tmux, panes, flags } = privateServer();
    const crew = await hostCrew(node, { env });
    const worker = await crew.launch({ flags });
    await tmux("respawn-pane", "-k", "sleep 300");
    await worker.gone();
    expect((await crew.status()).state).toBe("left");
    expect(await panes()).toEqual(["%0"]);
  });
});

describe("herdr, through a stand-in", () => {
  async function herdrCrew() {
    const panes = scratch();
    symlinkSync(fileURLToPath(new URL("herdr-stand-in.sh", import.meta.url)), join(panes, "herdr"));
    const env = { PATH: `${panes}:${process.env.PATH}`, HERDR_SOCKET_PATH: panes, HERDR_PANE_ID: "w1:p1" };
    const crew = await hostCrew(node, { env });
    const worker = await crew.launch({
      flags: ["--placement", "herdr"],
      program: `echo $HERDR_PANE_ID > pane; ${politeProgram}`,
    });
    return { crew, worker, pane: join(panes, "w1:p2"), calls: () => readFileSync(join(panes, "calls"), "utf8") };
  }

  test("a worker is placed beside its caller, and a control closes that pane", async () => {
    const { crew, worker, pane, calls } = await herdrCrew();
    expect(readFileSync(join(crew.project, "pane"), "utf8")).toBe("w1:p2\n");
    expect((await crew.despawn()).json.state).toBe("completed");
    expect([worker.signals(), existsSync(pane)]).toEqual(["TERM\n", false]);
    expect(calls()).toMatch(
      /^pane split w1:p1 --direction right --no-focus --cwd \S+\npane run w1:p2 exec '\S+' '\S+' '\S+link.sock'\n/,
    );
  });

  test("herdr placement mismatch: a control is rejected, and --force ends the processes and leaves the pane", async () => {
    const { crew, worker, pane, calls } = await herdrCrew();
    writeFileSync(pane, "term_of_someone_else\n");
    expect((await crew.despawn()).json).toMatchObject({ state: "rejected", reason: "stale_placement" });
    expect(worker.signals()).toBe("");
    expect((await crew.despawn(["--force"])).json.outcome).toBe("forced");
    await worker.gone();
    expect(calls()).not.toContain("close");
  });
});
