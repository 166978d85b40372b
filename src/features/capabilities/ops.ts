import { catalogueOf } from "../../commands/stacks/catalogue.js";
import { defineOp, signedIn, stackReaders } from "../../runtime/op.js";
import { list, listOf, noParams } from "../../runtime/shapes.js";
import { capability, capabilityView } from "./capability-view.js";

export const capsOps = {
  "caps/list": defineOp({
    summary: "List the capabilities that the tenant's stacks declare, by name.",
    callers: [...stackReaders, "runner", ...signedIn],
    params: noParams,
    result: listOf(capability),
    async run(_params, context) {
      const { capabilities } = await context.read(catalogueOf);
      const items = [...capabilities.values()].map(capabilityView);
      return list(items.sort((a, b) => (a.name < b.name ? -1 : 1)));
    },
  }),
};
