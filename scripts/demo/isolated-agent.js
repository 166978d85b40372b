import { randomBytes } from "node:crypto";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { probe } from "../../dist/isolation/bubblewrap.js";
import { View } from "../../dist/isolation/view.js";
import { startGitRemote } from "./git-remote.js";
import { say } from "./shell.js";

const asLead = "env TXCO_SEAT=lead.seat";
const asAgent = "--stack agent --principal service:agent";

const sandboxFile = (remote) => `network:
  ${remote}:
    secret: secret:AGENT_PAT
    basic: agent
    allow: ["ANY /site.git/*"]
    placeholder: GH_TOKEN
`;

async function setUp(shell, folder, remote, token) {
  for (const name of ["stacks/agent/OPS/agent/SANDBOXES", "project"])
    mkdirSync(join(folder, name), { recursive: true });
  writeFileSync(join(folder, "stacks/agent/OPS/agent/SANDBOXES/site.yaml"), sandboxFile(remote));
  copyFileSync(new URL("agent.sh", import.meta.url), join(folder, "project/agent.sh"));
  for (const name of ["site", "payroll"])
    await shell.run(`git init --bare --initial-branch=main forge/${name}.git`, { quiet: true });

  await shell.run("cat stacks/agent/OPS/agent/SANDBOXES/site.yaml");
  await shell.run("txco apply stacks/agent");
  await shell.run("txco secrets set AGENT_PAT", { input: token });
  await shell.run("txco principal create service:agent --stack agent");
  await shell.run(`txco grant put ${asAgent} --kind secret --name AGENT_PAT --verb use`);
  await shell.run("txco agent join crew lead --seat-out lead.seat", { quiet: true });
  const runner = await shell.run(`txco --json auth token create --role runner ${asAgent} --allow site`, {
    quiet: true,
  });
  return JSON.parse(runner).token;
}

async function tell(shell, folder, [remote, other], token) {
  say("10. An agent may use a second token for one repository. Nobody may be handed it.");
  const runner = await setUp(shell, folder, remote.url, token);

  say("11. Spawn the agent, isolated. It pushes, tries what it should not, and polls until its budget is spent.");
  const flags = `--isolate --project project ${asAgent} --sandbox site --run fix-typo --budget 5`;
  const command = `${asLead} txco agent spawn crew fixer ${flags} -- sh agent.sh ${remote.url} ${other.url}`;
  const spawned = await shell.run(command, { env: { TXCO_TOKEN: runner } });
  const log = /^log +(.*)/m.exec(spawned)[1];
  while (!(await shell.run(`${asLead} txco agent inbox crew --quiet`, { quiet: true }))) {
    const status = await shell.run("txco --json agent status crew fixer", { quiet: true });
    if (JSON.parse(status).state !== "active") throw new Error(`The agent ended: ${readFileSync(log, "utf8")}`);
  }
  await shell.run(`cat '${log}'`);
  const held = await shell.run("git -C forge/site.git log --format=%s main", { quiet: true });
  console.log(`  The agent's remote now holds: ${held.trim()}`);
  console.log(`  Requests that reached the other host: ${other.requests()}`);

  say("12. A typed control stops it. It never held the token, so there is nothing to rotate.");
  await shell.run(`${asLead} txco agent despawn crew fixer`);
  await shell.run("txco trace --run fix-typo");
  await shell.run("txco audit exposure --principal service:agent");
  const { rotate } = JSON.parse(
    await shell.run("txco --json audit exposure --principal service:agent", { quiet: true }),
  );
  if (rotate.length > 0) throw new Error("The agent's token has to be rotated.");
  await shell.run("txco audit replay");
}

/** An isolated agent pushes with a token that it never holds. The chassis is already running. */
export async function isolatedAgentDemo(shell, folder) {
  const obstacle = await probe(new View({ mounts: [], hidden: [] })).catch((error) => error);
  if (obstacle !== undefined) return say(`Skipping the isolated agent: ${obstacle.message}`);

  const token = `demo_${randomBytes(18).toString("hex")}`;
  const servers = await Promise.all([token, token].map((password) => startGitRemote(join(folder, "forge"), password)));
  // A worker outlives whoever spawned it.
  shell.lastly(`${asLead} txco agent despawn crew fixer --force`);
  try {
    await tell(shell, folder, servers, token);
  } finally {
    for (const server of servers) server.close();
  }
}
