import {
  type AccessChange,
  declaredResources,
  policyChange,
  principalChanges,
  type Revision,
  scopeDeclaredBy,
  subjectsOf,
} from "../../commands/access/changes.js";
import { standingGrantsMax } from "../../commands/grants/standing-grants.js";
import type { Basis } from "../../commands/stacks/activation.js";
import { Catalogue, catalogueOf, readingStackFiles } from "../../commands/stacks/catalogue.js";
import { owningStack, tenantStackName } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { compileDeployed, compileStacks } from "../../runtime/compile-stacks.js";
import type { OpContext } from "../../runtime/op.js";
import { inSlices, pacing } from "../../runtime/pace.js";
import { type Fault, placed } from "../../stacks/access/lint.js";
import {
  compileStack,
  formatProblem,
  lintingStacks,
  type Problem,
  type StackFiles,
  sizeProblem,
} from "../../stacks/index.js";
import { accessPath, tenantPath } from "../../stacks/layout.js";
import { contentHash, writingManifest } from "../../stacks/manifest.js";
import type { KnownOps } from "../../stacks/op-options.js";
import { sourceKinds } from "../leases/kinds.js";

const problemsShownMax = 20;
const secretsPerScan = 500;

export type Stacks = Record<string, StackFiles>;

export interface Application {
  readonly stacks: Stacks;
  readonly prune: boolean;
}

/** What applying some stacks would do, worked out from the state as it stands. It has changed nothing. */
export interface Draft extends Revision {
  readonly basis: Basis;
  /** Of the stacks that were given. */
  readonly versions: readonly { readonly name: string; readonly manifest: string; readonly text: string }[];
  readonly removed: readonly string[];
  readonly changes: readonly AccessChange[];
  readonly warnings: readonly string[];
}

function refuseErrors(code: "invalid_arg" | "not_owner", problems: readonly Problem[]): void {
  const errors = problems.filter(({ severity }) => severity === "error").slice(0, problemsShownMax);
  if (errors.length > 0) throw new Refused(code, `nothing was applied: ${errors.map(formatProblem).join("; ")}`);
}

/**
 * Checks the stacks beside those that stay, and works out their changes of access. It reads the state a little at a
 * time, so that releases go on. `basis` tells afterwards whether what it read has changed meanwhile.
 */
export async function draftApplication(
  context: OpContext,
  { stacks, prune }: Application,
  knownOps: KnownOps,
  signal: AbortSignal,
  /** It is given the compiled stacks before any of their problems is reported. */
  inspect?: (compiled: Catalogue) => Promise<void>,
): Promise<Draft> {
  await compileDeployed(context.tenant, signal);
  const { deployment, before } = await context.read((state) => ({
    deployment: deploymentOf(state),
    before: catalogueOf(state),
  }));
  const { size } = context.tenant.ledger;
  const state = (): State => context.tenant.ledger.state;
  const pace = pacing(signal);

  const absent = deployment.stacks.filter(({ name }) => !Object.hasOwn(stacks, name));
  const all = new Map(Object.entries(stacks));
  for (const { name, manifest } of prune ? [] : absent)
    all.set(name, await inSlices(readingStackFiles(state(), manifest), signal));
  const files = Object.fromEntries(all);
  const sources = [];
  // Past the limits, lint refuses at once and compiles nothing.
  for (const [name, own] of sizeProblem(files) ? [] : all) {
    const text = await inSlices(writingManifest(own), signal);
    sources.push({ name, manifest: contentHash(text), text, files: own });
  }
  const compiled = await compileStacks(context.tenant, sources, signal);
  const versions = sources.filter(({ name }) => Object.hasOwn(stacks, name));
  const after = new Catalogue([...compiled.values()].map(({ stack }) => ({ ...stack, version: 1 })));
  await inspect?.(after);
  await pace();
  // This comes before lint, which would only say that two files declare the principal, and might blame its owner's.
  refuseErrors("not_owner", placed(foreignPrincipals(state(), { before, after }), files));
  const linting = lintingStacks(files, knownOps, {
    whole: true,
    sourceKinds,
    compile: (name, each) => compiled.get(name) ?? compileStack(name, each),
  });
  const problems = await inSlices(linting, signal);
  refuseErrors("invalid_arg", problems);

  await pace();
  refuseErrors("invalid_arg", placed([...strangers(state(), after), ...overfullPrincipals(after)], files));

  const removed = prune ? absent.map(({ name }) => name) : [];
  const touched = [...Object.keys(stacks).sort(), ...removed];
  const declaring = touched.filter((name) =>
    [before, after].some((each) => each.stack(name)?.access ?? each.stack(name)?.tenant),
  );
  const changes = await accessChanges(state, { before, after }, declaring, pace);

  const own = problems.filter(({ file }) => Object.keys(stacks).some((name) => file.startsWith(`${name}/`)));
  const subjects = declaring.flatMap((stack) => subjectsOf({ before, after }, stack));
  const basis = { deployment: deployment.position, size, subjects };
  return { before, after, basis, versions, removed, changes, warnings: own.map(formatProblem) };
}

async function accessChanges(
  state: () => State,
  revision: Revision,
  stacks: readonly string[],
  pace: () => Promise<void>,
): Promise<AccessChange[]> {
  const changes: AccessChange[] = [];
  for (const stack of stacks) await pace().then(() => changes.push(...principalChanges(state(), revision, stack)));

  const byScope = new Map(stacks.map((stack) => [scopeDeclaredBy(stack), stack]));
  for (let after: string | undefined, more = byScope.size > 0; more; await pace()) {
    const page = state().secrets.scan({ after, limit: secretsPerScan });
    for (const [, secret] of page) {
      const stack = byScope.get(secret.scope);
      const change = stack === undefined ? undefined : policyChange(revision, stack, secret);
      if (change !== undefined) changes.push(change);
    }
    [after, more] = [page.at(-1)?.[0], page.length === secretsPerScan];
  }
  return changes;
}

function principalFault(stack: string, name: string, message: string): Fault {
  return { stack, file: accessPath, path: ["principals", name], message };
}

function foreignPrincipals(state: State, { before, after }: Revision): Fault[] {
  return after.stacks.flatMap(({ name: stack, access }) =>
    Object.keys(access?.principals ?? {}).flatMap((name) => {
      const manager = state.principals.get(name)?.stack ?? owningStack(stack);
      if (manager !== owningStack(stack))
        return principalFault(stack, name, `${name} is managed by the stack ${manager}; choose another name`);
      const declarer = before.access.principals.get(name)?.stack ?? stack;
      return declarer !== stack && after.stack(declarer)?.access?.principals[name]
        ? principalFault(stack, name, `${declarer}/${accessPath} declares ${name} too; one file declares a principal`)
        : [];
    }),
  );
}

function overfullPrincipals(catalogue: Catalogue): Fault[] {
  return [...catalogue.access.principals.values()].flatMap(({ name, stack }) => {
    const fits = (declaredResources(catalogue, name)?.length ?? 0) <= standingGrantsMax;
    return fits
      ? []
      : principalFault(stack, name, `its sandboxes need over ${standingGrantsMax} standing grants; split it`);
  });
}

/** A handle that nobody has could be given to anyone later, with all that the files say of it. */
function strangers(state: State, { access }: Catalogue): Fault[] {
  const named = [
    ...access.mentions.map(({ who, stack, file, path }) => ({
      handle: who.person,
      stack,
      file,
      path: [...path, "person"],
    })),
    ...[...access.groups].flatMap(([group, { members }]) =>
      members.map((handle, index) => ({
        handle,
        stack: tenantStackName,
        file: tenantPath,
        path: ["groups", group, "members", index],
      })),
    ),
  ];
  return named.flatMap(({ handle, ...place }) =>
    handle === undefined || state.people.get(handle)
      ? []
      : { ...place, message: `there is no person ${handle}; add them with: txco person add ${handle}` },
  );
}
