import { z } from "zod";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { defineOp, signedIn, stackReaders } from "../../runtime/op.js";
import { list, listOf, noParams } from "../../runtime/shapes.js";

const capability = z.object({
  name: z.string(),
  stack: z.string(),
  description: z.string().optional(),
  input: z.record(z.string(), z.object({ description: z.string().optional(), required: z.boolean().optional() })),
  timeout: z.number().optional(),
});

export const capsOps = {
  "caps/list": defineOp({
    summary: "List the capabilities that the tenant's stacks declare, by name.",
    callers: [...stackReaders, "runner", ...signedIn],
    params: noParams,
    result: listOf(capability),
    async run(_params, context) {
      const { capabilities } = await context.read(catalogueOf);
      const items = [...capabilities.values()].map(({ name, stack, description, input, timeoutMs }) => {
        return { name, stack, description, input, timeout: timeoutMs };
      });
      return list(items.sort((a, b) => (a.name < b.name ? -1 : 1)));
    },
  }),
};
