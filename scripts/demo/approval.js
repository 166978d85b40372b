import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { say } from "./shell.js";

const files = {
  "TENANT.yaml": "approvals:\n  production: { by: [{ person: sam }], personal_credentials: true }\n",
  "api/SANDBOXES/prod.yaml": "approval: production\nvalues: { STAGE: production }\n",
  "api/ACCESS.yaml": "principals:\n  service:api: { sandboxes: [prod] }\n",
};

/** Holds a run until a second person agrees. It uses the chassis that is running, in a tenant of its own. */
export async function approvalDemo(shell, folder) {
  for (const [name, text] of Object.entries(files)) {
    const path = join(folder, "shop/OPS", name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, text);
  }
  const quietly = (command) => shell.run(`txco ${command}`, { quiet: true, env: { TXCO_TENANT: "shop" } });
  await shell.run("txco tenant create shop", { quiet: true });
  await quietly("person add sam --email sam@example.com");
  await quietly("apply shop");
  const [token] = /txco_person_\w+/.exec(await quietly("auth token create --person sam"));

  say("9. A sandbox can need a second person's word. The run waits, sam approves, and it starts.");
  const run = shell.start("txco run --tenant shop --sandbox prod --wait 5m --reason 'release 1.4' -- printenv STAGE");
  const [id] = /apr_\w+/.exec(await run.firstLine);
  await shell.run(`txco approval approve ${id} --tenant shop`, { env: { TXCO_TOKEN: token } });
  await run.finish();
}
