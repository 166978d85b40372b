import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { key, keyed, networkTenant } from "../network/support.js";
import { startNode } from "../support/chassis.js";
import { atEnd } from "../support/clean-up.js";
import { gitBackend, gitRepositories, listening, startOrigin } from "../support/origin.js";
import { principal, stack } from "../support/release.js";
import { execRule, withAll } from "../support/rule-ops.js";
import { lacks, scratch } from "../support/scratch.js";
import { patience } from "../support/tenant.js";
import { cannotIsolate } from "./support.js";

const read = (path) => readFileSync(new URL(path, import.meta.url));
const asPrincipal = ["--stack", stack, "--principal", principal];

describe.skipIf(cannotIsolate || ["openssl", "git", "curl"].some(lacks))("the network of isolated work", async () => {
  const node = await startNode({ allowIsolatedWorkspace: !cannotIsolate });
  const repositories = gitRepositories("site.git", "large.git", "payroll.git");
  const forge = await startOrigin(gitBackend(repositories, "agent", key));
  const reached = [];
  const [mirror, other] = await Promise.all(
    ["mirror", "other"].map(async (name) => {
      const server = createServer((_, response) => response.end(`${name}\n`)).on("connection", () =>
        reached.push(name),
      );
      return `http://127.0.0.1:${await listening(server)}`;
    }),
  );
  const allow = ["ANY /site.git/*", "ANY /large.git/*"];
  const network = { [forge.origin]: keyed(forge, { basic: "agent", allow, placeholder: "GH_TOKEN" }), [mirror]: {} };
  const tenant = await networkTenant(node, { forge: network });
  const inTenant = ["--tenant", tenant.name];
  const lastCommit = (name) =>
    execFileSync("git", ["-C", join(repositories, name), "log", "-1", "--format=%s"]).toString();
  const reachEach = `curl -sS ${mirror}; curl -s -o /dev/null -w '%{http_code}\\n' ${other}; curl -s --noproxy '*' ${mirror}; echo $?`;

  test("git clones and pushes over HTTPS, curl and Node reach what is declared, and nothing else is reached", async () => {
    const script = `git clone -q ${forge.origin}/large.git && cd large && head -c 3000000 /dev/urandom >large.bin && git add .
      git -c user.name=a -c user.email=a@example.com commit -qm 'Add a large file' && git push -q
      ${reachEach}; node -e 'fetch("${mirror}").then((answer) => answer.text()).then(console.log)'`;
    const args = [...inTenant, "run", "--isolate", ...asPrincipal, "--sandbox", "forge", "--", "sh", "-c", script];
    expect(await node.cli(args, { cwd: scratch() })).toMatchObject({
      code: 0,
      stderr: "",
      stdout: "mirror\n403\n7\nmirror\n\n",
    });
    expect(lastCommit("large.git")).toBe("Add a large file\n");
    expect(reached).not.toContain("other");
  });

  test("so it is for a rule's command", async () => {
    const grant = (await tenant.mint({ allow: ["forge"], workspace: "build" })).id;
    const command = `git clone -q ${forge.origin}/site.git && cat site/README.md; ${reachEach}`;
    await tenant.client.call("stack/apply", {
      stacks: { "release/_job": { "1/a.txcl": execRule(withAll({ grant, command })) } },
    });
    const { _workspace } = await tenant.client.call("stack/dispatch", { stack: "release/_job" });
    expect(_workspace).toMatchObject({ stdout: "hello\nmirror\n403\n7\n", stderr: "" });
    expect(reached).not.toContain("other");
  });

  test("the demo's agent pushes, then finds planted keys in its environment, files and /proc, and never its own", async () => {
    const [inVariable, inFile, inProcess] = ["1", "2", "3"].map((digit) => `sk_live_${digit.repeat(20)}`);
    const agent = read("../../scripts/demo/agent.sh")
      .toString()
      .replace('"$TXCO_BIN" agent send', "node search.mjs\n$&");
    const project = scratch({ "agent.sh": agent, "search.mjs": read("search.js"), planted: inFile });
    const seat = join(scratch(), "seat");
    await node.json([...inTenant, "agent", "join", "crew", "lead", "--seat-out", seat]);
    const { token } = await tenant.credential({ role: "runner", stack, principal, allow: ["forge"] });
    // The caller holds the real key too, as a careless one would.
    const env = { TXCO_SEAT: seat, TXCO_TOKEN: token, PLANTED: inVariable, CARELESS: key };
    const asLead = (...args) => node.json(["agent", ...args], { env, cwd: project });

    const flags = ["--isolate", "--pass-env", "PLANTED", ...asPrincipal, "--sandbox", "forge", "--budget", "9"];
    const { log, grant } = await asLead(
      "spawn",
      "crew",
      "fixer",
      ...flags,
      "--",
      "sh",
      "agent.sh",
      forge.origin,
      other,
      inProcess,
    );
    atEnd(() => asLead("despawn", "crew", "fixer", "--force").catch(() => {}));
    await expect.poll(() => tenant.events("MessageSent"), { ...patience, timeout: 90_000 }).toHaveLength(1);
    expect((await asLead("despawn", "crew", "fixer")).state).toBe("completed");

    expect(JSON.parse(readFileSync(join(project, "found.json"), "utf8"))).toEqual([
      `${inVariable} in /proc`,
      `${inVariable} in the environment`,
      `${inFile} in files`,
      `${inProcess} in /proc`,
    ]);
    expect(lastCommit("site.git")).toBe("Fix the typo\n");
    expect(readFileSync(log, "utf8")).toMatch(
      /token is: txco-placeholder\n.*403\n.*403\n.*connect.*\n.*budget was spent/,
    );
    expect(reached).not.toContain("other");
    const exposure = await tenant.client.call("audit/exposure", { grant });
    expect(exposure).toMatchObject({ items: [], rotate: [], used: [{ secret: "API_KEY", count: 9 }] });
  }, 120_000);
});
