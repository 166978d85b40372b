import { readFileSync } from "node:fs";
import { mint, setUpRelease } from "./release.js";
import { tenantWith } from "./stack-runs.js";

export const execRule = (options, target = "workspace://build/exec") => `EXEC "${target}" WITH ${options}`;

/** The `WITH` clause that sets each of these options to its JSON value. */
export const withAll = (options) =>
  Object.entries(options)
    .map(([key, value]) => `${key} = &json(${JSON.stringify(JSON.stringify(value))})`)
    .join(", ");

/** A tenant with the stack `release`, as `setUpRelease` makes it. */
export async function releaseTenant(node, setUp = {}) {
  const tenant = await tenantWith(node);
  await setUpRelease(tenant.client, setUp);
  const run = async (rule, { stack = "release/_job", input } = {}) => {
    await tenant.apply({ [stack]: { "1/a.txcl": rule } });
    return tenant.dispatch(stack, input);
  };
  return {
    ...tenant,
    /** Runs one rule, by default as a channel of `release`, and answers the final envelope. */
    run,
    /** Runs one command in the workspace `build`, and answers its result with any `error` beside it. */
    async exec(options, where) {
      const envelope = await run(execRule(withAll(options)), where);
      return { ...envelope._workspace, ...envelope.workspace };
    },
    mint: async (params) => (await mint(tenant.client, { workspace: "build", ...params })).id,
    spent: async (id) => (await tenant.client.call("delegate/get", { id }, { stack: "release" })).spent.calls,
  };
}

/** The variables in the output of `env`. */
export const variablesOf = (stdout) => Object.fromEntries(stdout.match(/.+/g).map((line) => line.split(/=(.*)/, 2)));

/** A killed process that nobody has reaped yet does not count. */
export function isRunning(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${Number(pid)}/stat`, "utf8"));
  } catch {
    return false;
  }
}
