import * as z from "zod";
import { grantedInWords, liveGrantsOf, scopeDeclaredBy } from "../../commands/access/changes.js";
import { type Catalogue, catalogueOf, stackFiles } from "../../commands/stacks/catalogue.js";
import { appStack, holdsEmail, owningStack, tenantStackName } from "../../events/names.js";
import { namedBy, resourceOf, resourcesOf } from "../../projections/grants/run-grants.js";
import { holdingsOf, liveStandingGrant } from "../../projections/grants/standing-grants.js";
import type { Principal } from "../../projections/identity/principals.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { rows } from "../../projections/table.js";
import { defineOp, reviewers } from "../../runtime/op.js";
import { pacing } from "../../runtime/pace.js";
import { noParams } from "../../runtime/shapes.js";
import { editYaml, type YamlEdit } from "../../stacks/edit-yaml.js";
import { accessPath, tenantPath } from "../../stacks/layout.js";

type Placement = { stack: string; sandboxes: string[]; why?: undefined } | { why: string };

/** The stack and sandboxes that need exactly the standing grants that a principal holds. */
function placementOf(
  state: State,
  catalogue: Catalogue,
  { name: principal, stack: owner, user }: Principal,
): Placement {
  if (user !== undefined || holdsEmail(principal)) return { why: "it is a user's, and files declare no user" };
  const held = liveGrantsOf(state, principal).flatMap(holdingsOf);
  const fits = catalogue.stacks
    .filter(({ name }) => owningStack(name) === owner && appStack(name) === name)
    .sort((a, b) => a.name.length - b.name.length)
    .map(({ name: stack, sandboxes }) => {
      const covered = [...sandboxes.values()].filter((sandbox) =>
        resourcesOf([sandbox]).every((resource) => liveStandingGrant(state, { principal, ...namedBy(resource) })),
      );
      const needed = resourcesOf(covered);
      const spare = held.filter(({ kind, name, verb }) => !needed.includes(resourceOf(kind, name, verb)));
      return { stack, sandboxes: covered.map(({ name }) => name).sort(), spare };
    })
    .sort((a, b) => a.spare.length - b.spare.length);
  const [best] = fits;
  if (best === undefined) return { why: `its stack ${owner} has no files in effect` };
  if (best.spare.length === 0) return best;
  const spare = best.spare
    .map(({ kind, name, verb }) => grantedInWords({ kind, name, verbs: verb && [verb] }))
    .join(", ");
  return { why: `it holds ${spare}, which no sandbox of ${best.stack} that it can open names` };
}

const files = z.record(z.string(), z.record(z.string(), z.string()));

export const accessOps = {
  "access/export": defineOp({
    summary: "Give the files of the stacks in effect, and access files that declare what was set up by hand.",
    callers: reviewers,
    params: noParams,
    result: z.object({
      stacks: files.describe("As they were applied"),
      declared: files.describe("The access files that are new, or that have more than those applied"),
      left_out: z.array(z.object({ principal: z.string().optional(), secret: z.string().optional(), why: z.string() })),
    }),
    async run(_params, context) {
      const { catalogue, deployment, principals, secrets } = await context.read((state) => ({
        catalogue: catalogueOf(state),
        deployment: deploymentOf(state),
        principals: rows(state.principals),
        secrets: rows(state.secrets).filter(({ revokedAt }) => revokedAt === undefined),
      }));
      const [{ ledger }, { access }, pace] = [context.tenant, catalogue, pacing()];
      const edits = new Map<string, YamlEdit[]>();
      const declare = (stack: string, edit: YamlEdit): unknown =>
        edits.get(stack)?.push(edit) ?? edits.set(stack, [edit]);
      const left_out = [];

      for (const principal of principals.filter(({ name }) => !access.principals.has(name))) {
        await pace();
        const place = placementOf(ledger.state, catalogue, principal);
        if (place.why !== undefined) left_out.push({ principal: principal.name, why: place.why });
        else declare(place.stack, [["principals", principal.name, "sandboxes"], place.sandboxes]);
      }

      const declaring = [tenantStackName, ...deployment.stacks.map(({ name }) => name)];
      const byScope = new Map(declaring.map((stack) => [scopeDeclaredBy(stack), stack]));
      for (const { scope, name, pull } of secrets.filter((each) => !access.pullOf(each.scope, each.name))) {
        const stack = byScope.get(scope);
        if (stack !== undefined) declare(stack, [["pull", name], pull]);
        else left_out.push({ secret: name, why: `${scope} has no files in effect, so nothing declares its policy` });
      }

      const stacks: z.infer<typeof files> = {};
      const declared: z.infer<typeof files> = {};
      for (const { name, manifest } of deployment.stacks) {
        await pace();
        stacks[name] = stackFiles(ledger.state, manifest);
      }
      for (const [stack, each] of edits) {
        await pace();
        const path = stack === tenantStackName ? tenantPath : accessPath;
        declared[stack] = { [path]: editYaml(stacks[stack]?.[path] ?? "", each) };
      }
      return { stacks, declared, left_out };
    },
  }),
};
