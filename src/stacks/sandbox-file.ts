import { z } from "zod";
import {
  capabilityName,
  type Sandbox,
  sandboxCapabilitiesMax,
  sandboxVariablesMax,
  secretName,
  variableName,
} from "../events/names.js";
import type { Problem } from "../rules/index.js";
import { shellOwned } from "../sandbox-cli/shell.js";
import { contentHash } from "./content-hash.js";
import { byteOrder } from "./problems.js";
import { valuesShape } from "./sandbox-values.js";
import { readYaml } from "./yaml-file.js";
import { description, onlyKeys } from "./yaml-shapes.js";

/** A sandbox as its file declares it. What it has beyond a `Sandbox` is not copied by a mint, but named by `hash`. */
export interface DeclaredSandbox extends Sandbox {
  /** Plain settings, in the variables' byte order. */
  readonly values?: readonly { readonly variable: string; readonly value: string }[];
}

export type SandboxFile = Omit<DeclaredSandbox, "name">;

const descriptionBytesMax = 256;
const referencePrefix = "secret:";

const variable = variableName
  .refine((name) => !name.startsWith("TXCO_"), "starts with TXCO_, as only the chassis's own do; rename it")
  .refine((name) => !shellOwned.has(name), "shells keep for themselves; rename it");

const expectedReference =
  "must be secret:NAME, where NAME is a letter, then letters, digits and _; store the value itself with `txco secrets set NAME`";

const reference = z
  .string(expectedReference)
  .startsWith(referencePrefix, expectedReference)
  .transform((written) => written.slice(referencePrefix.length))
  .refine((name) => secretName.safeParse(name).success, expectedReference);

const env = z
  .record(variable, reference, "must hold indented lines such as `GH_TOKEN: secret:GITHUB_PAT`")
  .refine((all) => Object.keys(all).length <= sandboxVariablesMax, `must set at most ${sandboxVariablesMax} variables`);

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
      env: env.nullish(),
      values: valuesShape(variable).nullish(),
      capabilities: capabilities.nullish(),
    },
    onlyKeys("description, env, values and capabilities"),
  )
  .refine(({ description: _, ...given }) => Object.values(given).some((each) => Object.keys(each ?? {}).length > 0), {
    error: "gives nothing; set a variable under env or values, or name a capability under capabilities",
    when: (file) => file.issues.length === 0,
  })
  .transform((file, context) => {
    const values = sorted(file.values).map(([name, value]) => ({ variable: name, value }));
    for (const { variable: name } of values) {
      const message = "is under env too; keep one";
      if (Object.hasOwn(file.env ?? {}, name)) context.addIssue({ code: "custom", path: ["values", name], message });
    }
    return {
      env: sorted(file.env).map(([name, secret]) => ({ variable: name, secret })),
      capabilities: file.capabilities ?? [],
      ...(values.length > 0 && { values }),
    };
  });

function sorted(entries: Record<string, string> | null | undefined): [string, string][] {
  return Object.entries(entries ?? {}).sort(([a], [b]) => byteOrder(a, b));
}

export function readSandbox(path: string, text: string): { value?: SandboxFile; problems: Problem[] } {
  const { value, problems } = readYaml(path, text, sandboxFile, { typedUnder: "values" });
  if (value === undefined) return { problems };
  return { value: value.values === undefined ? value : { ...value, hash: contentHash(text) }, problems };
}

/** What a mint records of a sandbox. */
export function copyOf({ values: _values, ...copied }: DeclaredSandbox): Sandbox {
  return copied;
}

/** Every variable that opening the sandbox sets. */
export function variablesOf({ env, values = [] }: DeclaredSandbox): string[] {
  return [...env, ...values].map(({ variable: name }) => name);
}
