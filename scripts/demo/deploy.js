import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { startGitRemote } from "./git-remote.js";
import { say } from "./shell.js";

const asRelease = "txco run --stack release --principal service:release --node-class reviewed";
const push = "git -C app push origin main";
const refusedExit = 77;

async function makeRepositories(shell, remote) {
  const helper = `'!f() { echo username=deploy; echo "password=$GH_TOKEN"; }; f'`;
  for (const command of [
    "git init --bare --initial-branch=main remote/app.git",
    "git init --initial-branch=main app",
    `git -C app remote add origin ${remote}`,
    `git -C app config credential.helper ${helper}`,
  ]) {
    await shell.run(command, { quiet: true });
  }
}

/** Makes a commit, runs `deploy`, and checks against the remote itself whether the commit arrived. */
async function release(shell, version, { arrives }, deploy) {
  const git = (args) => shell.run(`git ${args}`, { quiet: true });
  await git(`-C app -c user.name=demo -c user.email=demo@example.com commit --allow-empty -m 'Release ${version}'`);
  const result = await deploy();
  const held = await git("-C remote/app.git for-each-ref --format='%(subject)'");
  if (held.includes(`Release ${version}`) !== arrives) throw new Error(`The remote holds: ${held}`);
  console.log(`  The remote now holds: ${held.trim() || "nothing"}`);
  return result;
}

async function tell(shell, folder, remote, token) {
  await makeRepositories(shell, remote);
  say("1. Start a chassis with the release stack. Store the remote's token, and grant it to service:release.");
  const flags = "--allow-local-workspace --admin-addr 127.0.0.1:0 --web-addr 127.0.0.1:0";
  await shell.start(`txco serve ${flags} --log-level warn`).firstLine;
  await shell.run("txco apply stacks/release");
  await shell.run("txco secrets set GITHUB_PAT", { input: token });
  await shell.run("txco principal create service:release --stack release");
  await shell.run("txco grant put --stack release --principal service:release --kind secret --name GITHUB_PAT");

  say("2. The remote demands the token.");
  await release(shell, "0.8", { arrives: false }, () => shell.run(push, { exits: 128 }));

  say("3. A secret's pull policy starts closed, so the first request is refused. The ledger says why.");
  const refusal = await release(shell, "0.9", { arrives: false }, () =>
    shell.run(`${asRelease} --run deploy-40 --sandbox github -- ${push}`, { exits: refusedExit }),
  );
  await shell.run(/txco audit explain \S+/.exec(refusal)[0]);

  say("4. Open the policy. Now git is handed the token, and a program that prints it is masked.");
  await shell.run("txco secrets policy GITHUB_PAT --pull reviewed");
  await release(shell, "1.0", { arrives: true }, () =>
    shell.run(`${asRelease} --run deploy-41 --sandbox github -- ${push}`),
  );
  await shell.run(`${asRelease} --run curious --sandbox github -- printenv GH_TOKEN`);

  say("5. The same deploy, driven by the stack's rules: they mint, push from a workspace, and close the grant.");
  const input = JSON.stringify({ _deploy: { id: "deploy-42", source: join(folder, "app"), remote } });
  await release(shell, "1.1", { arrives: true }, () => shell.run(`txco dispatch release --input '${input}'`));

  say("6. Revoke a grant while its work is running. The work's next request is refused.");
  await release(shell, "1.2", { arrives: false }, async () => {
    const script = `echo building; read -r built; "$TXCO_BIN" sandbox github -- ${push}`;
    const work = shell.start(`${asRelease} --run deploy-43 --allow github -- sh -c '${script}'`);
    await work.firstLine;
    await shell.run("txco delegate revoke --principal service:release");
    await work.finish({ input: "\n", exits: refusedExit });
  });

  say("7. All of it is on the record, and none of the record is secret.");
  await shell.run("txco trace --principal service:release");
  await shell.run("txco audit releases --secret GITHUB_PAT");

  say("8. Decide every request again from the first event, and verify the ledger: live, then as an export.");
  await shell.run("txco audit replay");
  await shell.run("txco ledger verify");
  await shell.run("txco ledger export --out export");
  await shell.run("txco ledger verify export");
}

/** Pushes a real repository to a remote on loopback, with a token that only a grant can hand over. */
export async function deployDemo(shell, folder) {
  const token = `demo_${randomBytes(18).toString("hex")}`;
  const server = await startGitRemote(join(folder, "remote"), token);
  try {
    await tell(shell, folder, `${server.url}/app.git`, token);
  } finally {
    server.close();
  }
}
