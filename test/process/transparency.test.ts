import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { statusOf } from "../../src/cli/run/process-table.js";
import { start } from "../support/processes.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";
import { patiently, startWrapper } from "./wrapper.js";

const { env, allowing } = await startWrapper();

/** A bash word for any bytes. */
const word = (bytes) =>
  `$'${[...Buffer.from(bytes)].map((byte) => `\\x${byte.toString(16).padStart(2, "0")}`).join("")}'`;

const bytes = fc.oneof(
  fc.constantFrom("", "a b", 'it\'s "$(x)" \\ ${y} #', "é\n", "--", "--json", "\ufffd"),
  fc.uint8Array({ min: 1, maxLength: 6 }),
);
const names = ["PLAIN", "db.host", "a-b", "9lives", "it's \\ $x", Buffer.of(0x78, 0xff), "IFS", "OLDPWD", "PS1", "PWD"];

/** What a caller can set up around a command, and what the command then does. */
const scene = fc.record({
  ignored: fc.subarray(["HUP", "INT", "QUIT", "TERM", "USR1", "PIPE", "TSTP"]),
  descriptors: fc.oneof(fc.subarray([3, 4, 7, 9, 12, 40]), fc.constant([3, 4, 5, 6, 7, 8, 9])),
  variables: fc.array(fc.tuple(fc.constantFrom(...names), bytes), { maxLength: 4 }),
  args: fc.array(bytes, { maxLength: 3 }),
  settings: fc.subarray(["ulimit -Sn 200", "umask 027", "exec 2>&1", "exec 20>&1", "exec 21<probe"]),
  input: fc.uint8Array({ maxLength: 20 }),
  ending: fc.constantFrom(
    ...["exit 0", "exit 3", "exit 130"],
    ...["HUP", "INT", "QUIT", "TERM", "KILL", "PIPE", "USR1", "SEGV"].map((name) => `kill -${name} $$`),
  ),
});

/** Tells all that it was given, less the run's own variables. It reads /proc, since its shell changes them too. */
const probe = `
  grep -azvE '^(TXCO_(RUN|RUN_GRANT|GRANT_SOCK|BIN)|GH_TOKEN|_|SHLVL)=' /proc/$$/environ | sort -z >variables
  cat /proc/$$/cmdline - ; grep -E '^(SigIgn|Umask)' /proc/$$/status; ulimit -Sn; pwd -P | grep -c txco-test
  ls /proc/self/fd; echo error >&2
  for fd in 3 4 5 6 7 8 9 12 20 40; do { echo "to $fd" >&$fd; } 2>/dev/null; done; cat 2>/dev/null <&21`;

function play(prefix, { ignored, descriptors, variables, args, settings, input, ending }) {
  const cwd = scratch({ probe: `${probe}\n${ending}\n` });
  const assignments = variables.map(([name, value]) => `${word(name)}=${word(value)}`);
  const script = [
    "ulimit -c 0; unset PWD OLDPWD",
    ...ignored.map((name) => `trap '' ${name}`),
    ...descriptors.map((descriptor) => `exec ${descriptor}>file${descriptor}`),
    ...settings,
    `exec env ${assignments.join(" ")} ${prefix} bash probe ${args.map(word).join(" ")}`,
  ];
  return new Promise((resolve) => {
    const child = execFile(
      "bash",
      ["--norc", "-c", script.join("\n")],
      { cwd, env, encoding: "latin1" },
      (_, stdout, stderr) => {
        const files = readdirSync(cwd).map((name) => [name, readFileSync(join(cwd, name), "latin1")]);
        resolve({ code: child.exitCode, signal: child.signalCode, stdout, stderr, ...Object.fromEntries(files) });
      },
    );
    child.stdin.end(input);
  });
}

describe.skipIf(process.platform !== "linux" || lacks("bash"))(
  "txco run changes only the variables and the masking",
  () => {
    const sameUnder = (prefix, scenes, numRuns) =>
      fc.assert(
        fc.asyncProperty(scenes, async (each) => {
          const [alone, wrapped] = await Promise.all([play("", each), play(prefix, each)]);
          expect(alone.stdout).toContain("SigIgn");
          expect(wrapped).toEqual(alone);
        }),
        { seed: Number(process.env.SEED ?? 12), numRuns, endOnFailure: true },
      );

    test("any scene goes as it does without it", () => sameUnder(env.RUN, scene, 20), 180_000);

    test("so does one under txco sandbox inside it", async () => {
      // `env` finds the launcher with no shell in between, which would change the variables.
      const launch = `${allowing} env -S '\${TXCO_BIN} sandbox github --'`;
      // With 3 to 9 all open, dash leaves its own script open for whatever it starts.
      await sameUnder(
        launch,
        scene.filter(({ descriptors }) => descriptors.length < 7),
        10,
      );
    }, 180_000);

    const inBash = (script, files) => start("bash", ["--norc", "-c", script], { env, cwd: scratch(files) });

    test("under nohup the program outlives SIGHUP", async () => {
      const cwd = scratch({ waits: "echo up; while [ ! -e go ]; do sleep 0.05; done; echo lived" });
      const running = start("sh", ["-c", "exec nohup $RUN sh waits"], { env, cwd });
      await running.prints(/up/);
      running.child.kill("SIGHUP");
      writeFiles(cwd, { go: "" });
      expect(await running.ended).toMatchObject({ code: 0, stdout: "up\nlived\n" });
    });

    test("a copy of stdout or stderr is masked too", async () => {
      const { ended } = inBash(`$RUN sh -c 'echo "a $GH_TOKEN" >&3; echo "b $GH_TOKEN" >&4' 3>&1 4>&2`);
      expect(await ended).toMatchObject({ stdout: "a [REDACTED]\n", stderr: "b [REDACTED]\n" });
    });

    test("a descriptor that the program closes is closed", async () => {
      const waits = "echo up >&3; exec 3>&-; while [ ! -e go ]; do sleep 0.05; done";
      const { ended } = inBash("mkfifo ready; $RUN sh waits 3>ready & cat ready; : >go; wait $!", { waits });
      expect(await ended).toMatchObject({ code: 0, stdout: "up\n" });
    });

    test("a pipe that others share stays blocking", async () => {
      const shows = "echo out; echo err >&2; grep -h ^flags /proc/$PPID/fdinfo/[12] >during";
      const line = "{ grep -h ^flags /proc/self/fdinfo/[12]; $RUN sh shows; cat during; } 2>&1 | cat";
      const [first, second, , , ...during] = (await inBash(line, { shows }).ended).stdout.trim().split("\n");
      const nonBlocking = (flags) => Number.parseInt(flags.split("\t")[1], 8) & 0o4000;
      expect([first, second, ...during].map(nonBlocking)).toEqual([0, 0, 0, 0]);
    });

    test.skipIf(lacks("make"))("a make inside it shares the jobs of a make around it", async () => {
      const meets = (own, other) => `${own}:\n\t@touch ${own}.up; until [ -e ${other}.up ]; do sleep 0.05; done\n`;
      const files = { Makefile: "all:\n\t+@$(RUN) make -s -f inner a b\n", inner: meets("a", "b") + meets("b", "a") };
      expect(await inBash("make -s -j2", files).ended).toMatchObject({ code: 0, stderr: "" });
    });

    test("with no terminal, SIGTSTP and SIGCONT stop and continue the program", async () => {
      const running = inBash("set -m; $RUN sh -c 'echo $$ $PPID; exec sleep 100' & sleep 100 & echo $! >&2; wait $!");
      const [, program, run] = (await running.prints(/(\d+) (\d+)\n/)).map(Number);
      const [, sleeper] = (await running.prints(/^(\d+)\n/)).map(Number);
      onTestFinished(() => [run, sleeper].forEach((pid) => void process.kill(pid)));
      const states = () => [program, run].map((pid) => statusOf(pid).state).join("");
      process.kill(run, "SIGTSTP");
      await expect.poll(states, patiently).toBe("TT");
      process.kill(run, "SIGCONT");
      await expect.poll(states, patiently).toBe("SS");
    });

    test("a program that dumps core leaves no dump of txco run, which holds secrets", async () => {
      const { ended } = inBash(`ulimit -Sc hard; $RUN sh -c 'ulimit -c 0; kill -ABRT $$'; echo $?; ls`);
      expect((await ended).stdout).toBe("134\n");
    });
  },
);
