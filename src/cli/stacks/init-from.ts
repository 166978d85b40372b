import { join, relative } from "node:path";
import { appStack, holdsEmail, type PullPolicy } from "../../events/names.js";
import type { OpResult } from "../../server/api.js";
import { compileStack, formatProblem, type StackFiles } from "../../stacks/index.js";
import { readStackFolder } from "../../system/stack-folder.js";
import { commandLine } from "../io/command-line.js";
import type { DotenvEntry, DotenvOptions } from "../io/dotenv.js";
import { CliError, usageError } from "../io/errors.js";
import { write } from "../io/output.js";
import { uninterrupted } from "../io/uninterrupted.js";
import { readDotenv } from "../secrets/inputs.js";
import { note, type Session } from "../session.js";
import { chooseNames } from "./init.js";
import { type InitFiles, initFiles, type Variable } from "./init-files.js";
import { describeApplied } from "./stack-check.js";
import { rootToWriteIn, writeFiles } from "./stack-writer.js";

export interface FromOptions extends Pick<DotenvOptions, "dialect"> {
  from: string;
  plain?: string[];
  person?: string[];
  group?: string[];
  pull?: PullPolicy;
  sandbox?: string;
  principal?: string;
  dir: string;
}

type Secrets = OpResult<"stack/init">["secrets"];

/** Takes a `.env` file to a stack that runs, in one commit. Run again, it adds what is new. */
export async function initFrom(session: Session, stack: string, options: FromOptions): Promise<void> {
  const { from, dialect, person = [], group = [], pull } = options;
  const names = chooseNames(stack, { sandbox: "app", ...options });
  if (appStack(stack) !== stack)
    throw usageError(`${stack} has no sandboxes or secrets of its own; name another stack`);
  const { entries } = await readDotenv(from, { dialect, keepEmpty: true });
  const folder = readStackFolder(options.dir);
  const unread = folder.problems.find(({ severity }) => severity === "error");
  if (unread !== undefined) throw new CliError("invalid_stack", `nothing was changed: ${formatProblem(unread)}`);
  const local = compiling(stack, folder.stacks[stack] ?? {});
  if (folder.stacks[stack] === undefined) await refuseReplacing(session, stack);

  const actors = [...person.map((each) => ({ person: each })), ...group.map((each) => ({ group: each }))];
  const { client } = session;
  const stored = (await client.call("secret/list", {}, { stack })).items.map(({ name }) => name);
  const variables = variablesOf(entries, options.plain ?? []);
  const planned = initFiles(local, { ...names, variables, pull, stored, actors });
  const files = compiling(stack, { ...local, ...planned.edited });
  const secrets = entries
    .filter(({ name }) => planned.secrets.includes(name))
    .map(({ name, value }) => ({ name, value_base64: value.toString("base64") }));
  const pathOf = (path: string): string => relative(".", join(rootToWriteIn(folder), stack, path));
  const written = new Map(Object.entries(planned.edited).map(([path, text]) => [pathOf(path), text]));

  await uninterrupted(async () => {
    const undo = writeFiles(written);
    const done = await client.call("stack/init", { stack, files, secrets }).catch((error: Error) => {
      undo();
      if (error.message.includes("there is no group")) note("If TENANT.yaml has that group, first run: txco apply");
      throw error;
    });
    const command = runLine(session, stack, planned, done.secrets);
    const { sandboxes } = planned;
    for (const path of written.keys()) note(`Wrote ${path}.`);
    // Other edits of the stack's files went with it, and must not pass unseen.
    const access = done.access.filter(
      (change) => !secrets.some(({ name }) => change.endsWith(`gains the secret ${name}`)),
    );
    [...describeApplied({ ...done, access }), ...remarksOn(session, stack, planned, done.secrets)].forEach(note);
    if (session.json)
      session.record({ ...names, sandboxes, files: [...written.keys()], secrets: done.secrets, command });
    else await write(`\nCommit the files. To try it, or with your own program after the --:\n\n  ${command}\n`);
  });
}

/** An empty variable cannot be a secret, and some programs need it to be set. */
function variablesOf(entries: readonly DotenvEntry[], plain: readonly string[]): Variable[] {
  const unknown = plain.filter((name) => !entries.some((entry) => entry.name === name));
  if (unknown.length > 0) throw usageError(`--plain names what the file does not set: ${unknown.join(", ")}`);
  return entries.map(({ name, value }) => {
    if (value.length > 0 && !plain.includes(name)) return { name };
    const text = value.toString();
    if (!holdsEmail(text) && !URL.parse(text)?.password) return { name, plain: text };
    throw usageError(
      `${name} holds an email or a password, and plain values are kept for good; take it out of --plain`,
    );
  });
}

function compiling(stack: string, files: StackFiles): StackFiles {
  const problem = compileStack(stack, files).problems.find(({ severity }) => severity === "error");
  if (problem === undefined) return files;
  throw new CliError("invalid_stack", `nothing was changed: ${formatProblem(problem)}`);
}

/** Run in the wrong folder, it would apply a stack that has none of its rules or actors. */
async function refuseReplacing(session: Session, stack: string): Promise<void> {
  if (!(await session.client.call("stack/list", {})).items.some(({ name }) => name === stack)) return;
  const cure = `name the folder that has them with --dir, or fetch them with: ${commandLine(session, ["access", "export", "OPS"])}`;
  throw new CliError(
    "conflict",
    `nothing was changed: the stack ${stack} is in effect, and its files are not here; ${cure}`,
  );
}

function remarksOn(session: Session, stack: string, { setOtherwise }: InitFiles, secrets: Secrets): string[] {
  const those = (wanted: (secret: Secrets[number]) => boolean): string[] =>
    secrets.filter(wanted).map(({ name }) => name);
  const setting = commandLine(session, ["secrets", "set", "NAME", "--stack", stack]);
  const remarks: [string[], (names: string) => string][] = [
    [those(({ outcome }) => outcome === "stored"), (names) => `Stored ${names}.`],
    [those(({ outcome }) => outcome === "same"), (names) => `Had ${names} already.`],
    [
      those(({ outcome }) => outcome === "differs"),
      (names) => `Kept the stored ${names}, though the file has another value. To replace one: ${setting}`,
    ],
    [
      those(({ outcome }) => outcome === "revoked"),
      (names) => `Left ${names} revoked, so a run is refused. Store a new value with: ${setting}`,
    ],
    [setOtherwise, (names) => `Kept what the sandbox says of ${names}, though the file says something else.`],
    [
      those(({ outcome, short }) => outcome === "stored" && short),
      (names) =>
        `Masking will be noisy for the short ${names}. Name what is no secret with --plain, and run this again.`,
    ],
    [
      those(({ outcome, pull }) => outcome !== "revoked" && pull === "none"),
      (names) => `No work may pull ${names} until you change pull in ACCESS.yaml and apply it.`,
    ],
  ];
  return remarks.flatMap(([names, remark]) => (names.length === 0 ? [] : remark(names.join(", "))));
}

function runLine(session: Session, stack: string, { sandboxes }: InitFiles, secrets: Secrets): string {
  const nodeClass = secrets.every(({ pull }) => pull === "any") ? [] : ["--node-class", "reviewed"];
  const opening = sandboxes.flatMap((name) => ["--sandbox", name]);
  const program = secrets[0] === undefined ? ["true"] : ["printenv", secrets[0].name];
  return commandLine(session, ["run", "--stack", stack, ...opening, ...nodeClass], ["--", ...program]);
}
