import * as z from "zod";
import { stackName } from "../events/names.js";
import { notebookNamespace } from "../events/notebooks.js";
import { onlyKeys } from "./yaml-shapes.js";

const namespacesMax = 256;
const writersMax = 256;

/** The namespaces that a stack closes, each with the other stacks that may still append there. */
export type ClosedNamespaces = Readonly<Record<string, readonly string[]>>;

const writers = z
  .array(stackName, "must be a list of stacks, such as [approvals], or [] for none but this one")
  .max(writersMax, `must name at most ${writersMax} stacks`)
  .nullable()
  .transform((names) => names ?? []);

export const notebooksFile: z.ZodType<ClosedNamespaces> = z
  .strictObject(
    {
      closed: z
        .record(notebookNamespace, writers, "must hold indented lines such as `holds: [approvals]`")
        .refine((all) => Object.keys(all).length <= namespacesMax, `must name at most ${namespacesMax} namespaces`)
        .nullish(),
    },
    onlyKeys("closed"),
  )
  .transform(({ closed }) => closed ?? {});
