import * as z from "zod";
import {
  capabilityName,
  clashingPath,
  filePath,
  maskedVariablesOf,
  pathsOf,
  type Sandbox,
  sandboxCapabilitiesMax,
  sandboxFilesMax,
  sandboxVariablesMax,
  secretName,
  sourceName,
  variableName,
  variableOfFile,
} from "../events/names.js";
import type { Problem } from "../rules/index.js";
import { shellOwned } from "../sandbox-cli/shell.js";
import { namedPolicies } from "./access/approval-policies.js";
import { contentHash } from "./content-hash.js";
import { type DeclaredOrigin, networkFields, networkShape, networkVariables } from "./network/network-shape.js";
import { byteOrder } from "./problems.js";
import { valuesShape } from "./sandbox-values.js";
import { readYaml } from "./yaml-file.js";
import { description, onlyKeys } from "./yaml-shapes.js";

/** A sandbox as its file declares it. What it has beyond a `Sandbox` is not copied by a mint, but named by `hash`. */
export interface DeclaredSandbox extends Sandbox {
  /** Plain settings, in the variables' byte order. */
  readonly values?: readonly { readonly variable: string; readonly value: string }[];
  readonly network?: readonly DeclaredOrigin[];
}

export type SandboxFile = Omit<DeclaredSandbox, "name">;

const descriptionBytesMax = 256;

const variable = variableName
  .refine((name) => !name.startsWith("TXCO_"), "starts with TXCO_, as only the chassis's own do; rename it")
  .refine((name) => !shellOwned.has(name), "shells keep for themselves; rename it");

const expectedReference =
  "must be secret:NAME, where NAME is a letter, then letters, digits and _; store the value itself with `txco secrets set NAME`";

const expectedLease = "must be lease:NAME, where SOURCES/NAME.yaml is a source of this stack, such as lease:orders-db";

interface Reference {
  readonly secret?: string;
  readonly source?: string;
}

const reference = z.string(expectedReference).transform((written, context): Reference => {
  const [, prefix, name] = /^(secret|lease):(.*)$/s.exec(written) ?? [];
  if (prefix === "secret" && secretName.safeParse(name).success) return { secret: name };
  if (prefix === "lease" && sourceName.safeParse(name).success) return { source: name };
  context.addIssue({ code: "custom", message: prefix === "lease" ? expectedLease : expectedReference });
  return z.NEVER;
});

const env = z
  .record(variable, reference, "must hold indented lines such as `GH_TOKEN: secret:GITHUB_PAT`")
  .refine((all) => Object.keys(all).length <= sandboxVariablesMax, `must set at most ${sandboxVariablesMax} variables`);

const path = filePath.superRefine((written, context) => {
  const name = variableOfFile(written);
  const message = name === undefined ? undefined : variable.safeParse(name).error?.issues[0]?.message;
  if (message !== undefined && context.issues.length === 0) context.addIssue({ code: "custom", message });
});

const files = z
  .record(path, reference, "must hold indented lines such as `~/.ssh/id_ed25519: secret:DEPLOY_KEY`")
  .refine((all) => Object.keys(all).length <= sandboxFilesMax, `must name at most ${sandboxFilesMax} files`);

const capabilities = z
  .array(capabilityName, "must be a list, such as [crm.lookup, mail.send]")
  .max(sandboxCapabilitiesMax, { error: `must name at most ${sandboxCapabilitiesMax}`, abort: true })
  .superRefine((names, context) => {
    names.forEach((name, index) => {
      if (names.indexOf(name) < index)
        context.addIssue({ code: "custom", path: [index], message: "is repeated; keep one" });
    });
  });

const sandboxFile: z.ZodType<SandboxFile> = z
  .strictObject(
    {
      description: description(descriptionBytesMax),
      approval: namedPolicies.optional(),
      env: env.nullish(),
      values: valuesShape(variable).nullish(),
      files: files.nullish(),
      dotenv: path.nullish(),
      capabilities: capabilities.nullish(),
      network: networkShape(variable).nullish(),
    },
    onlyKeys("description, approval, env, values, files, dotenv, capabilities and network"),
  )
  .refine(
    ({ description: _, approval: __, ...given }) =>
      Object.values(given).some((each) => Object.keys(each ?? {}).length > 0),
    {
      error:
        "gives nothing; set a variable under env or values, or name something under files, capabilities or network",
      when: (file) => file.issues.length === 0,
    },
  )
  .transform((file): SandboxFile => {
    const values = sorted(file.values).map(([name, value]) => ({ variable: name, value }));
    const placed = sorted(file.files).flatMap(([at, { secret }]) => (secret ? { path: at, secret } : []));
    const leases = [
      ...sorted(file.env).flatMap(([name, { source }]) => (source ? { source, env: name } : [])),
      ...sorted(file.files).flatMap(([at, { source }]) => (source ? { source, file: at } : [])),
    ];
    return {
      env: sorted(file.env).flatMap(([name, { secret }]) => (secret ? { variable: name, secret } : [])),
      capabilities: file.capabilities ?? [],
      ...(values.length > 0 && { values }),
      ...(placed.length > 0 && { files: placed }),
      ...(leases.length > 0 && { leases }),
      ...(file.dotenv && { dotenv: file.dotenv }),
      ...networkFields(file.network),
      ...(file.approval && { approval: file.approval }),
    };
  })
  .superRefine((file, context) => {
    const fault = faultAcrossKeys({ name: "", ...file });
    if (fault !== undefined) context.addIssue({ code: "custom", ...fault });
  });

function faultAcrossKeys(sandbox: DeclaredSandbox): { path: string[]; message: string } | undefined {
  const { values = [], dotenv } = sandbox;
  const placeOf = (at: string): string[] => (at === dotenv ? ["dotenv"] : ["files", at]);
  const taken = new Set(maskedVariablesOf(sandbox));
  const twice = values.find((each) => taken.has(each.variable));
  if (twice !== undefined) return { path: ["values", twice.variable], message: "is under env too; keep one" };
  for (const each of values) taken.add(each.variable);
  const paths = pathsOf(sandbox);
  const retaken = paths.find((at) => taken.has(variableOfFile(at) ?? ""));
  if (retaken !== undefined) return { path: placeOf(retaken), message: "names a variable of env or values; keep one" };
  const set = [...variablesOf({ ...sandbox, network: [] }), ...networkVariables(sandbox.network ?? [])];
  const again = sandbox.network && set.find((name, index) => set.indexOf(name) < index);
  if (again !== undefined) return { path: ["network"], message: `sets ${again}, which is set already; keep one` };
  const clashing = clashingPath(paths);
  if (clashing !== undefined)
    return { path: placeOf(clashing), message: "is also another file's path, or its folder; move one of them" };
  if (dotenv !== undefined && taken.size === 0)
    return { path: ["dotenv"], message: "would be empty; set a variable under env or values" };
  return undefined;
}

function sorted<Value>(entries: Record<string, Value> | null | undefined): [string, Value][] {
  return Object.entries(entries ?? {}).sort(([a], [b]) => byteOrder(a, b));
}

export function readSandbox(path: string, text: string): { value?: SandboxFile; problems: Problem[] } {
  const { value, problems } = readYaml(path, text, sandboxFile, { typedUnder: "values" });
  if (value === undefined) return { problems };
  return {
    value: (value.values ?? value.network) === undefined ? value : { ...value, hash: contentHash(text) },
    problems,
  };
}

/** What a mint records of a sandbox. */
export function copyOf({ values: _values, network: _network, ...copied }: DeclaredSandbox): Sandbox {
  return copied;
}

/** Every variable that opening the sandbox sets. */
export function variablesOf(sandbox: DeclaredSandbox): string[] {
  const named = [...maskedVariablesOf(sandbox), ...(sandbox.values ?? []).map(({ variable: name }) => name)];
  const baseUrls = (sandbox.network ?? []).flatMap(({ baseUrl }) => baseUrl ?? []);
  return [...named, ...baseUrls, ...pathsOf(sandbox).flatMap((at) => variableOfFile(at) ?? [])];
}
