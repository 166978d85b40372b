import { type PullPolicy, sandboxVariablesMax } from "../../events/names.js";
import { asText, editYaml, type YamlEdit, yamlData } from "../../stacks/edit-yaml.js";
import { type CompiledStack, compileStack, type StackFiles } from "../../stacks/index.js";
import { accessPath, roleOf, sandboxFolder } from "../../stacks/layout.js";
import type { Names } from "./init.js";

/** A variable of a `.env` file. It has a value here only if it is plain. */
export interface Variable {
  readonly name: string;
  readonly plain?: string | undefined;
}

export interface Wishes extends Names {
  readonly variables: readonly Variable[];
  readonly pull?: PullPolicy | undefined;
  /** The secrets that the stack has already. Their policies change only if `pull` says so. */
  readonly stored: readonly string[];
  readonly actors: readonly ({ person: string } | { group: string })[];
}

export interface InitFiles {
  /** The new text of each file that changes. */
  readonly edited: StackFiles;
  /** The sandboxes that hold the variables between them. */
  readonly sandboxes: string[];
  /** The variables that are filled from a secret of their own name. */
  readonly secrets: string[];
  /** Those that the files set to something else already, and still do. */
  readonly setOtherwise: string[];
}

/** A sandbox holds only so many secrets, so `app` goes on in `app-2`. */
function partName(sandbox: string, index: number): string {
  return index === 0 ? sandbox : `${sandbox}-${index + 1}`;
}

function pathOf(files: StackFiles, sandbox: string): string {
  const declares = (path: string): boolean => {
    const role = roleOf(path);
    return role.kind === "sandbox" && role.name === sandbox;
  };
  return Object.keys(files).find(declares) ?? `${sandboxFolder}/${sandbox}.yaml`;
}

interface Part {
  readonly env: Map<string, string>;
  readonly values: Map<string, string>;
  readonly edits: YamlEdit[];
}

function partOf({ sandboxes }: CompiledStack, name: string): Part {
  const { env = [], values = [] } = sandboxes.get(name) ?? {};
  return {
    env: new Map(env.map(({ variable, secret }) => [variable, secret])),
    values: new Map(values.map(({ variable, value }) => [variable, value])),
    edits: [],
  };
}

/** Adds what is new to a stack's files, which must compile. What they say already stays. */
export function initFiles(files: StackFiles, wishes: Wishes): InitFiles {
  const { stack } = compileStack(wishes.stack, files);
  const first = partOf(stack, wishes.sandbox);
  const parts = [first];
  const addPart = (): Part => {
    const part = partOf(stack, partName(wishes.sandbox, parts.length));
    parts.push(part);
    return part;
  };
  while (stack.sandboxes.has(partName(wishes.sandbox, parts.length))) addPart();

  const [secrets, setOtherwise]: [string[], string[]] = [[], []];
  for (const { name, plain } of wishes.variables) {
    const [filling, setting] = [parts.find(({ env }) => env.has(name)), parts.find(({ values }) => values.has(name))];
    if (setting !== undefined) {
      if (plain !== undefined && setting.values.get(name) !== plain) setOtherwise.push(name);
    } else if (filling !== undefined && (plain === "" || filling.env.get(name) !== name)) {
      setOtherwise.push(name);
    } else if (plain !== undefined) {
      if (filling?.env.delete(name)) filling.edits.push([["env", name], undefined]);
      (filling ?? first).edits.push([["values", name], asText(plain)]);
    } else {
      secrets.push(name);
      if (filling !== undefined) continue;
      const part = parts.find(({ env }) => env.size < sandboxVariablesMax) ?? addPart();
      part.env.set(name, name);
      part.edits.push([["env", name], `secret:${name}`]);
    }
  }

  const sandboxes = parts.map((_, index) => partName(wishes.sandbox, index));
  const edits: [string, YamlEdit[]][] = [
    ...parts.map(({ edits }, index): [string, YamlEdit[]] => [pathOf(files, partName(wishes.sandbox, index)), edits]),
    [accessPath, accessEdits(stack, files[accessPath], wishes, sandboxes, secrets)],
  ];
  const edited = edits.flatMap(([path, each]) =>
    each.length === 0 ? [] : [[path, editYaml(files[path] ?? "", each)]],
  );
  return { edited: Object.fromEntries(edited), sandboxes, secrets, setOtherwise };
}

function accessEdits(
  { access }: CompiledStack,
  text: string | undefined,
  { principal, actors, pull, stored }: Wishes,
  sandboxes: readonly string[],
  secrets: readonly string[],
): YamlEdit[] {
  const edits: YamlEdit[] = [];
  const declared = access?.principals[principal] ?? { sandboxes: [], actors: [] };
  const all = [...new Set([...declared.sandboxes, ...sandboxes])];
  if (all.length > declared.sandboxes.length) edits.push([["principals", principal, "sandboxes"], all]);

  const policy = pull ?? (typeof access?.pull === "string" ? access.pull : "any");
  const isNamed = (who: Wishes["actors"][number]): boolean =>
    declared.actors.some(({ person, group }) => ("person" in who ? who.person === person : who.group === group));
  const added = actors
    .filter((who) => !isNamed(who))
    .map((who) => (policy === "reviewed" ? { ...who, node_class: "reviewed" } : who));
  const path = ["principals", principal, "actors"];
  const written = yamlData(text, path);
  if (Array.isArray(written))
    edits.push(...added.map((who, index): YamlEdit => [[...path, written.length + index], who]));
  else if (added.length > 0) edits.push([path, [...(written ? [written] : []), ...added]]);

  const policies = access?.pull ?? (stored.length > 0 ? {} : undefined);
  if (typeof policies !== "object") return policies === policy ? edits : [...edits, [["pull"], policy]];
  const listed = new Map(Object.entries(policies));
  for (const name of secrets) {
    const lacks = pull === undefined ? !listed.has(name) && !stored.includes(name) : listed.get(name) !== pull;
    if (lacks) edits.push([["pull", name], policy]);
  }
  return edits;
}
