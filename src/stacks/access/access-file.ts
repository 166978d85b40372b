import * as z from "zod";
import {
  holdsEmail,
  type NodeClass,
  nodeClass,
  type PullPolicy,
  principalName,
  sandboxName,
} from "../../events/names.js";
import { onlyKeys } from "../yaml-shapes.js";
import {
  entriesMax,
  listOf,
  mapOf,
  namingOne,
  optional,
  policies,
  policy,
  seconds,
  type Who,
  whoFields,
  whoList,
  wholeNumber,
} from "./shapes.js";

const principalsMax = 256;
const sandboxesMax = 256;
const dayMs = 86_400_000;

/** Who may act as a principal. The rest are ceilings. */
export interface ActorEntry extends Who {
  readonly sandboxes?: readonly string[] | undefined;
  /** In seconds. */
  readonly ttl?: number | undefined;
  readonly budget?: number | undefined;
  readonly node_class: NodeClass;
  /** The first millisecond at which it no longer holds. */
  readonly until?: number | undefined;
}

export interface AccessFile {
  readonly principals: Readonly<
    Record<string, { readonly sandboxes: readonly string[]; readonly actors: readonly ActorEntry[] }>
  >;
  /** Of the stack's own secrets: all of them, or by name. */
  readonly pull?: PullPolicy | Readonly<Record<string, PullPolicy>> | undefined;
  readonly editors: readonly Who[];
}

const untilError = "must be a date such as 2027-01-31, or a time such as 2027-01-31T17:00:00Z";
const until = z.union(
  [
    z.iso.date().transform((date) => Date.parse(date) + dayMs),
    z.iso.datetime({ offset: true }).transform((time) => Date.parse(time)),
  ],
  untilError,
);

const actor = namingOne(
  z.strictObject(
    {
      ...whoFields,
      // An empty list is no sandbox at all, and must not pass for an absent ceiling.
      sandboxes: listOf(sandboxName, sandboxesMax).optional(),
      ttl: seconds(86_400).optional(),
      budget: wholeNumber(1_000_000).optional(),
      node_class: z.enum(nodeClass.options, "must be reviewed or unreviewed").default("unreviewed"),
      until: until.optional(),
    },
    onlyKeys("person, group or workload, and sandboxes, ttl, budget, node_class and until"),
  ),
);

const principal = z
  .preprocess(
    (given) => given || {},
    z.strictObject(
      { sandboxes: listOf(sandboxName, sandboxesMax), actors: listOf(actor, entriesMax) },
      onlyKeys("sandboxes and actors"),
    ),
  )
  .superRefine(({ sandboxes, actors }, context) => {
    for (const [index, entry] of actors.entries()) {
      const beyond = entry.sandboxes?.find((name) => !sandboxes.includes(name));
      const message = `names ${beyond}, which is not among the principal's sandboxes; add it there`;
      if (beyond !== undefined) context.addIssue({ code: "custom", path: ["actors", index, "sandboxes"], message });
    }
  });

const declarable = principalName.refine(
  (name) => !name.startsWith("user:") && !holdsEmail(name),
  "is no user and holds no email, such as service:api",
);

/** A union would place a mistake in one line of the map at the top of it. */
const pull = z.unknown().transform((given, context): AccessFile["pull"] => {
  const { data, error } = (typeof given === "string" ? policy : policies).safeParse(given);
  for (const issue of error?.issues ?? []) context.addIssue({ ...issue });
  return data;
});

export const accessFile: z.ZodType<AccessFile> = z.strictObject(
  {
    principals: mapOf(declarable, principal, principalsMax, "service:api: { sandboxes: [app] }"),
    pull: optional(pull),
    editors: whoList,
  },
  onlyKeys("principals, pull and editors"),
);
