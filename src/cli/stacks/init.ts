import { join, relative } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { stringify } from "yaml";
import * as z from "zod";
import type { TxcoClient } from "../../client/client.js";
import { scopeOf, tenantScope } from "../../events/fields.js";
import { owningStack, type PullPolicy, principalName, sandboxName, stackName } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import { compileStack, type StackFiles } from "../../stacks/index.js";
import { describeIssues } from "../../system/issues.js";
import { readStackFolder } from "../../system/stack-folder.js";
import { putGrants } from "../grants/put-grants.js";
import { commandLine } from "../io/command-line.js";
import { CliError, usageError } from "../io/errors.js";
import { write } from "../io/output.js";
import { uninterrupted } from "../io/uninterrupted.js";
import { askForValue } from "../secrets/inputs.js";
import { note, type Session } from "../session.js";
import { warnAbout } from "../warnings.js";
import { checkedFolder } from "./stack-check.js";
import { rootToWriteIn, writeFiles } from "./stack-writer.js";

export interface InitOptions {
  env: [variable: string, secret: string][];
  pull?: PullPolicy;
  sandbox?: string;
  principal?: string;
  dir: string;
}

const names = z.object({ stack: stackName, sandbox: sandboxName, principal: principalName });
export type Names = z.infer<typeof names>;
type Secret = OpResult<"secret/show">;

interface Plan extends Names {
  readonly file: { path: string; text?: string };
  /** The wanted secrets that exist. */
  readonly stored: ReadonlyMap<string, Secret>;
  /** The values of the others, in base64. */
  readonly values: ReadonlyMap<string, string>;
}

/** Takes a newcomer from nothing to a `txco run` line that works. Safe to repeat. */
export async function init(session: Session, stack: string, options: InitOptions): Promise<void> {
  const chosen = chooseNames(stack, options);
  const file = plannedFile(chosen, options);
  const wanted = [...new Set(options.env.map(([, secret]) => secret))];
  const stored = await storedSecrets(session.client, stack, wanted);
  const values = await askForValues(wanted.filter((name) => !stored.has(name)));

  await uninterrupted(async () => {
    const policies = await carryOut(session.client, { ...chosen, file, stored, values }, options);
    const command = runLine(session, chosen, options, policies);
    if (session.json) session.record({ ...chosen, file: file.path, command });
    else await write(`\nTry it. The program holds the value, and its output is masked:\n\n  ${command}\n`);
    if (policies.includes("none"))
      note("That is refused until you open the policy with: txco secrets policy NAME --pull reviewed");
  });
}

/** What can be refused comes before any secret is stored or opened. Answers each secret's pull policy. */
async function carryOut(client: TxcoClient, plan: Plan, options: InitOptions): Promise<PullPolicy[]> {
  const { stack, principal, file, stored, values } = plan;
  const resources = [...stored.keys(), ...values.keys()].map((name) => ({ kind: "secret" as const, name }));
  const removeFile = writeFiles(new Map(file.text === undefined ? [] : [[file.path, file.text]]));
  try {
    const stacks = { [stack]: checkedFolder(options.dir).stacks[stack] ?? {} };
    await client.call("principal/create", { principal }, { stack });
    await putGrants(client, { stack, principal }, resources, () => client.call("stack/apply", { stacks }));
  } catch (error) {
    removeFile();
    throw error;
  }
  note(`Applied ${relative(".", file.path)}.`);
  return openSecrets(client, plan, options).catch((error: unknown) => {
    note("Not every secret is ready. Run the same command again to finish.");
    throw error;
  });
}

async function openSecrets(client: TxcoClient, plan: Plan, options: InitOptions): Promise<PullPolicy[]> {
  const { stack, principal, stored, values } = plan;
  const secrets = [...stored.values()];
  for (const [name, value_base64] of values) {
    const secret = await client.call("secret/set", { name, value_base64 });
    warnAbout(secret);
    secrets.push(secret);
  }
  const policies: PullPolicy[] = [];
  for (const { name, scope, pull: before } of secrets) {
    const pull = options.pull ?? (before === "none" ? "reviewed" : before);
    await client.call("secret/policy", { name, pull }, { stack: scope === tenantScope ? undefined : stack });
    note(
      `${values.has(name) ? "Stored" : "Kept the value of"} ${name}, with pull ${pull}, and granted it to ${principal}.`,
    );
    policies.push(pull);
  }
  return policies;
}

export function chooseNames(stack: string, options: Pick<InitOptions, "sandbox" | "principal">): Names {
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
  const path = join(rootToWriteIn(folder), stack, inStack);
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
