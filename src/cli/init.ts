import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import { z } from "zod";
import type { TxcoClient } from "../client/client.js";
import { scopeOf, tenantScope } from "../events/fields.js";
import { owningStack, type PullPolicy, principalName, sandboxName, stackName } from "../events/names.js";
import type { OpResult } from "../server/features.js";
import { compileStack, type StackFiles } from "../stacks/index.js";
import { describeIssues } from "../system/issues.js";
import { readStackFolder } from "../system/stack-folder.js";
import { askForValue, warnAbout } from "./commands/secrets.js";
import { commandLine } from "./io/command-line.js";
import { CliError, usageError } from "./io/errors.js";
import { note, type Session } from "./session.js";
import { checkedFolder } from "./stack-check.js";

export interface InitOptions {
  env: [variable: string, secret: string][];
  pull?: PullPolicy;
  sandbox?: string;
  principal?: string;
  dir: string;
}

const names = z.object({ stack: stackName, sandbox: sandboxName, principal: principalName });
type Names = z.infer<typeof names>;
type Secret = OpResult<"secret/show">;

/** Takes a newcomer from nothing to a `txco run` line that works. Safe to repeat. */
export async function init(session: Session, stack: string, options: InitOptions): Promise<void> {
  const { client } = session;
  const { sandbox, principal } = chooseNames(stack, options);
  const file = plannedFile({ stack, sandbox, principal }, options);
  const wanted = [...new Set(options.env.map(([, secret]) => secret))];
  const stored = await storedSecrets(client, stack, wanted);
  const values = await askForValues(wanted.filter((name) => !stored.has(name)));

  await client.call("principal/create", { principal }, { stack });
  if (file.text !== undefined) {
    mkdirSync(dirname(file.path), { recursive: true });
    writeFileSync(file.path, file.text, { flag: "wx" });
  }
  await client.call("stack/apply", { stacks: { [stack]: checkedFolder(options.dir).stacks[stack] ?? {} } });
  note(`Applied ${relative(".", file.path)}.`);

  for (const [name, value_base64] of values) {
    const secret = await client.call("secret/set", { name, value_base64 });
    warnAbout(secret);
    stored.set(name, secret);
  }
  const policies: PullPolicy[] = [];
  for (const { name, scope, pull: before } of stored.values()) {
    const pull = options.pull ?? (before === "none" ? "reviewed" : before);
    await client.call("secret/policy", { name, pull }, { stack: scope === tenantScope ? undefined : stack });
    await client.call("grant/put", { principal, kind: "secret", name }, { stack });
    note(
      `${values.has(name) ? "Stored" : "Kept the value of"} ${name}, with pull ${pull}, and granted it to ${principal}.`,
    );
    policies.push(pull);
  }

  const command = runLine(session, { stack, sandbox, principal }, options, policies);
  if (session.json) session.record({ stack, sandbox, principal, file: file.path, command });
  else console.log(`\nTry it. The program holds the value, and its output is masked:\n\n  ${command}`);
  if (policies.includes("none"))
    note("That is refused until you open the policy with: txco secrets policy NAME --pull reviewed");
}

function chooseNames(stack: string, options: InitOptions): Names {
  const owner = owningStack(stack);
  const plain = sandboxName.safeParse(owner.toLowerCase()).data ?? "default";
  const chosen = names.safeParse({
    stack,
    sandbox: options.sandbox ?? plain,
    principal: options.principal ?? `service:${owner}`,
  });
  if (!chosen.success) throw usageError(describeIssues(chosen.error));
  return chosen.data;
}

/** The sandbox file to write, checked before anything changes. It has no text if it is there already. */
function plannedFile({ stack, sandbox }: Names, { env, dir }: InitOptions): { path: string; text?: string } {
  const references = Object.fromEntries(env.map(([variable, secret]) => [variable, `secret:${secret}`]));
  if (Object.keys(references).length < env.length) throw usageError("--env sets one variable twice");
  const inStack = `SANDBOXES/${sandbox}.yaml`;
  const text = stringify({ description: `what ${stack} hands its programs`, env: references });
  const planned = compileStack(stack, { [inStack]: text });
  if (planned.problems[0] !== undefined) throw usageError(`--env: ${planned.problems[0].message}`);

  const folder = readStackFolder(dir);
  const root =
    Object.keys(folder.stacks).length > 0 || folder.root.endsWith("/OPS") ? folder.root : join(folder.root, "OPS");
  const path = join(root, stack, inStack);
  const files: StackFiles = folder.stacks[stack] ?? {};
  const existing = compileStack(stack, files).stack.sandboxes.get(sandbox);
  if (existing === undefined && files[inStack] === undefined) return { path, text };
  if (isDeepStrictEqual(existing?.env, planned.stack.sandboxes.get(sandbox)?.env)) return { path };
  throw new CliError("conflict", `${relative(".", path)} says something else; edit it, or choose another --sandbox`);
}

/** The wanted secrets that exist. A stack's own wins over the tenant's, as it does in an opening. */
async function storedSecrets(client: TxcoClient, stack: string, wanted: string[]): Promise<Map<string, Secret>> {
  const { items } = await client.call("secret/list", {});
  const visible = [tenantScope, scopeOf(stack)].flatMap((scope) => items.filter((secret) => secret.scope === scope));
  return new Map(visible.filter(({ name }) => wanted.includes(name)).map((secret) => [secret.name, secret]));
}

async function askForValues(missing: string[]): Promise<Map<string, string>> {
  if (missing.length > 1 && !process.stdin.isTTY) {
    throw usageError(
      `a pipe gives one value, and ${missing.join(", ")} each need one; store them first with: txco secrets set`,
    );
  }
  const values = new Map<string, string>();
  for (const name of missing) values.set(name, await askForValue(name));
  return values;
}

function runLine(
  session: Session,
  { stack, sandbox, principal }: Names,
  { env }: InitOptions,
  policies: PullPolicy[],
): string {
  const nodeClass = policies.every((pull) => pull === "any") ? [] : ["--node-class", "reviewed"];
  return commandLine(
    session,
    ["run", "--stack", stack, "--principal", principal, "--sandbox", sandbox, ...nodeClass],
    ["--", "printenv", ...env.map(([variable]) => variable)],
  );
}
