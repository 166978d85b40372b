import { cpSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { startBrowser } from "../support/browser.js";
import { startNode } from "../support/chassis.js";
import { runExamples } from "../support/doc-examples.js";
import { startGitHubStandIn } from "../support/github-tokens.js";
import { audience, startIssuer } from "../support/issuer.js";
import { startProvider, txcoLogin } from "../support/oidc-provider.js";
import { start, txcoBin } from "../support/processes.js";
import { setSecret } from "../support/release.js";
import { lacks, scratch, writeFiles } from "../support/scratch.js";

const example = fileURLToPath(new URL("../../stacks/team", import.meta.url));
const read = (path) => readFileSync(join(example, path), "utf8");
const deployToken = "made-up-deploy-token";

test("the guide's commands do what it shows", async () => {
  await runExamples("docs/start/team.md", { env: { TXCO_DATA: (await startNode()).data } });
});

// Each test goes on from the one before.
describe.skipIf(lacks("chromium"))("stacks/team", () => {
  const cwd = scratch();
  const stacks = readdirSync(join(example, "env")).map((file) => file.replace(".env", ""));
  let [node, issuer, tenantFile, laptop] = [];

  const admin = (line) => node.cli(line.split(" "), { cwd });
  const elsewhere = (line, env) => {
    const away = { PATH: `${dirname(txcoBin)}:${process.env.PATH}`, TXCO_DATA: scratch(), XDG_CONFIG_HOME: scratch() };
    return start("bash", ["-c", line], { cwd, env: { ...away, ...env } }).ended;
  };
  const asJob = (line, env) => elsewhere(line, { TXCO_URL: node.url, TXCO_ID_AUDIENCE: audience, ...env });

  /** Runs the `txco` step of a workflow's job, with a stand-in for GitHub's tokens. */
  async function githubJob(workflow, job, claims) {
    const { run } = parse(read(`ci/${workflow}`)).jobs[job].steps.find((step) => step.run?.startsWith("txco "));
    return asJob(run, { RUNNER_TEMP: cwd, ...(await startGitHubStandIn(issuer, claims)).env });
  }

  beforeAll(async () => {
    const provider = await startProvider({ accounts: { dev: { groups: ["engineering"] } } });
    [node, issuer] = [await startNode({ allowEgress: "127.0.0.1/32" }), await startIssuer()];
    tenantFile = read("OPS/TENANT.yaml")
      .replace("https://token.actions.githubusercontent.com", issuer.url)
      .replace("https://id.example.com", provider.url);
    cpSync(example, cwd, { recursive: true, filter: (path) => !path.endsWith("/OPS") });
    writeFiles(cwd, { "OPS/TENANT.yaml": tenantFile });
    expect(await admin("apply")).toMatchObject({ code: 0 });
  });

  test("three services with two environments each go from .env files to running, in one command each", async () => {
    expect(stacks).toHaveLength(6);
    for (const stack of stacks) {
      const init = await admin(`init ${stack} --from env/${stack}.env --plain PORT,LOG_LEVEL --group developers`);
      expect(init, init.stderr).toMatchObject({ code: 0 });
      const sandbox = `OPS/${stack}/SANDBOXES/app.yaml`;
      expect(readFileSync(join(cwd, sandbox), "utf8")).toBe(read(sandbox));
    }
    const runs = await Promise.all(stacks.map((stack) => admin(`run --stack ${stack} --sandbox app -- ./service.sh`)));
    for (const { stdout } of runs) expect(stdout).toMatch(/^listening on \d000, logging at \w+, with \[REDACTED\]\n$/);
  });

  test("a developer signs in once, and runs both environments", async () => {
    await admin("person add ana --email dev@example.com");
    laptop = { XDG_CONFIG_HOME: scratch() };
    const login = await txcoLogin(await startBrowser(), "dev", [node.url], {
      env: { ...laptop, TXCO_DATA: scratch() },
    });
    expect(login, login.stderr).toMatchObject({ code: 0 });

    const run = "txco run --sandbox app -- ./service.sh";
    expect((await elsewhere(run, laptop)).stderr).toMatch(/--stack api-production.*--stack api-staging/);
    expect((await elsewhere(`TXCO_STACK=api-staging ${run}`, laptop)).stdout).toContain("logging at debug");
    expect((await elsewhere(`TXCO_STACK=api-production ${run}`, laptop)).stdout).toContain("logging at info");
  });

  test("a pull request gets its plan and cannot apply it, and the merge applies it", async () => {
    cpSync(join(example, "OPS"), join(cwd, "OPS"), { recursive: true });
    writeFiles(cwd, { "OPS/TENANT.yaml": tenantFile });
    const pullRequest = { repository_id: "88", event_name: "pull_request", ref: "refs/pull/7/merge" };
    expect(await githubJob("github-access.yml", "plan", pullRequest)).toMatchObject({ code: 0 });
    expect(readFileSync(join(cwd, "plan.md"), "utf8")).toMatch(
      /### Who gains access\n\n- the github workload with .*repository_id 4711 gains DEPLOY_TOKEN as service:api-deploy.*\n\n### Warnings/,
    );
    expect((await githubJob("github-access.yml", "apply", pullRequest)).stderr).toContain("role admin or operator");

    const morning = { repository_id: "88", event_name: "schedule" };
    expect(await githubJob("github-access.yml", "drift", morning)).toMatchObject({ code: 1 });
    expect((await githubJob("github-access.yml", "apply", { repository_id: "88" })).stdout).toContain(
      "service:api-deploy gains the secret DEPLOY_TOKEN",
    );
    expect(await githubJob("github-access.yml", "drift", morning)).toMatchObject({ code: 0 });
  });

  test("a CI job deploys with no stored secret, and on another branch is refused with the claim named", async () => {
    await setSecret(node.client, "DEPLOY_TOKEN", deployToken, { stack: "api-production" });
    expect(await githubJob("github-deploy.yml", "deploy")).toMatchObject({
      code: 0,
      stdout: "deploying with [REDACTED]\n",
    });

    const refused = await githubJob("github-deploy.yml", "deploy", { ref: "refs/heads/try-this" });
    expect([refused.code > 0, refused.stdout]).toEqual([true, ""]);
    const { stdout } = await admin(`audit explain ${/rid_\w+/.exec(refused.stderr)[0]}`);
    expect(stdout).toMatch(/api-production\/ACCESS.yaml#service:api-deploy\/1.*\bref\b/s);
  });

  test.each([
    ["gitlab-ci.yml", { project_id: "4711", ref: "main", ref_type: "branch", ref_protected: "true" }],
    ["kubernetes-job.yaml", { sub: "system:serviceaccount:api:deployer", aud: [audience] }],
  ])("%s deploys with the lines that its comment gives", async (file, claims) => {
    const [text, platform] = [read(`ci/${file}`), await startIssuer()];
    const [declaration, ...entry] = [...text.matchAll(/^# {3}(.*)$/gm)].map(([, line]) => line);
    const local = declaration.replace(/url: "[^"]+"/, `url: "${platform.url}"`).replace(", keys: …", "");
    writeFiles(cwd, {
      "OPS/TENANT.yaml": tenantFile.replace("issuers:\n", `issuers:\n  ${local}\n`),
      "OPS/api-production/ACCESS.yaml": read("OPS/api-production/ACCESS.yaml").replace(
        "\npull:",
        `${entry.map((line) => `\n      ${line}`).join("")}\npull:`,
      ),
    });
    expect((await admin("apply")).stderr).toBe("");

    const [job, token] = [parse(text), await platform.sign(claims)];
    const container = job.spec?.template.spec.containers[0];
    const deployed = container
      ? await asJob(container.command.join(" "), { [container.env[1].name]: join(scratch({ token }), "token") })
      : await asJob(job.deploy.script.at(-1), { [Object.keys(job.deploy.id_tokens)[0]]: token });
    expect(deployed).toMatchObject({ code: 0, stdout: "deploying with [REDACTED]\n" });
  });

  test("one command offboards a person, and lists what to rotate", async () => {
    const { stdout } = await admin("person disable dev@example.com");
    for (const stack of ["api-staging", "api-production"]) {
      for (const secret of ["DATABASE_URL", "PAYMENTS_KEY"])
        expect(stdout).toContain(`rotate ${secret} --stack ${stack}`);
    }
    expect(stdout).not.toMatch(/DEPLOY_TOKEN|SESSION_KEY|QUEUE_TOKEN/);
    expect(await elsewhere("txco run --stack api-staging --sandbox app -- echo ran", laptop)).toMatchObject({
      stdout: "",
    });
  });

  test("the ledger replays, and holds no value and no email", async () => {
    const { decisions, matched } = await node.client.call("audit/replay", {});
    expect([decisions > 20, matched]).toEqual([true, decisions]);
    expect(JSON.stringify(await node.events())).not.toMatch(/made-up-|@example\.com/);
  });
});
