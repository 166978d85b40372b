import * as z from "zod";
import { type PullPolicy, secretName, sourceKindName } from "../events/names.js";
import type { Problem } from "../rules/index.js";
import { policy } from "./access/shapes.js";
import { contentHash } from "./content-hash.js";
import { readYaml } from "./yaml-file.js";
import { description } from "./yaml-shapes.js";

/** Where a stack's leases come from. Deciding needs no more than this, so it never depends on the kinds that exist. */
export interface Source {
  readonly name: string;
  readonly kind: string;
  /** What the file has under its kind, with every scalar as text. The kind's own schema reads it. */
  readonly settings: unknown;
  /** The secret with which the chassis makes and destroys credentials, which no work is ever handed. */
  readonly manager?: string | undefined;
  readonly pull: PullPolicy;
  /** Of the file's text. */
  readonly hash: string;
}

/** The schema of each kind's settings, by the key that names the kind. */
export type SourceSchemas = ReadonlyMap<string, { readonly settings: z.ZodType }>;

const descriptionBytesMax = 256;
const secretPrefix = "secret:";
const expectedManager = "must be secret:NAME; store the value itself with `txco secrets set NAME`";

/** For a kind that has a `manager`. It gives the secret's name. */
export const managerReference = z
  .string(expectedManager)
  .startsWith(secretPrefix, expectedManager)
  .transform((written) => written.slice(secretPrefix.length))
  .refine((name) => secretName.safeParse(name).success, expectedManager);

const common = {
  description: description(descriptionBytesMax),
  pull: policy.default("none"),
};
const expectedMapping = 'must hold "key: value" lines, such as postgres: and pull:';
const withManager = z.object({ manager: managerReference });

const sourceFile = z.looseObject(common, expectedMapping).transform(({ description: _, pull, ...rest }, context) => {
  const [[kind, settings] = [], ...others] = Object.entries(rest);
  if (kind !== undefined && others.length === 0 && sourceKindName.safeParse(kind).success) {
    return { kind, settings, pull, manager: withManager.safeParse(settings).data?.manager };
  }
  const message = "must have one kind of source, such as postgres, with its settings indented; and may have pull";
  context.addIssue({ code: "custom", path: others.slice(0, 1).map(([key]) => key), message });
  return z.NEVER;
});

export function readSource(path: string, text: string): { value?: Omit<Source, "name">; problems: Problem[] } {
  const { value, problems } = readYaml(path, text, sourceFile, "failsafe");
  return value === undefined ? { problems } : { value: { ...value, hash: contentHash(text) }, problems };
}

/** What the source's own kind finds wrong with its file. */
export function settingsProblems(path: string, text: string, { kind }: Source, kinds: SourceSchemas): Problem[] {
  const unknown = z.never(`is no kind of source; the kinds are ${[...kinds.keys()].join(", ")}`);
  return readYaml(path, text, z.looseObject({ [kind]: kinds.get(kind)?.settings ?? unknown }), "failsafe").problems;
}
