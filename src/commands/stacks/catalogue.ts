import { LRUCache } from "lru-cache";
import { type ActiveStack, type Deployment, deploymentOf, storedFile } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { DeclaredAccess } from "../../stacks/access/declared-access.js";
import { type Capability, type CompiledStack, compileStack, type StackFiles } from "../../stacks/index.js";
import { managersOf } from "../../stacks/lint-sources.js";
import { type ClosedNamespace, closedNamespacesOf } from "../../stacks/namespaces.js";

export interface DeployedStack extends CompiledStack {
  readonly version: number;
  readonly byOperator?: true | undefined;
}

export interface DeclaredCapability extends Capability {
  readonly stack: string;
}

// Both caches are keyed by what determines their content, so they change no answer.
const compiledStacks = new LRUCache<string, ReturnType<typeof compileStack>>({ max: 2048 });
const catalogues = new WeakMap<Deployment, Catalogue>();

/** The files of one stack version, by path. */
export function stackFiles(state: State, manifest: string): StackFiles {
  const hashes: Record<string, string> = JSON.parse(storedFile(state, manifest));
  return Object.fromEntries(Object.entries(hashes).map(([path, hash]) => [path, storedFile(state, hash)]));
}

/** Compiles the files that a manifest lists, once. */
export function compiledVersion(
  { name, manifest }: Pick<ActiveStack, "name" | "manifest">,
  files: () => StackFiles,
): ReturnType<typeof compileStack> {
  const key = `${name} ${manifest}`;
  const compiled = compiledStacks.get(key) ?? compileStack(name, files());
  compiledStacks.set(key, compiled);
  return compiled;
}

/** A set of compiled stacks that never changes, whatever is applied later. */
export class Catalogue {
  readonly #stacks: ReadonlyMap<string, DeployedStack>;
  readonly capabilities: ReadonlyMap<string, DeclaredCapability>;
  readonly closedNamespaces: ReadonlyMap<string, ClosedNamespace>;
  /** The file of a source that a secret manages, by the secret's name. */
  readonly managers: ReadonlyMap<string, string>;
  /** Where in the ledger these stacks took effect. */
  readonly position: number;
  #access: DeclaredAccess | undefined;
  #overlookingErrors: Catalogue | undefined;

  constructor(stacks: readonly DeployedStack[], position: number = 0) {
    this.position = position;
    this.#stacks = new Map(stacks.map((stack) => [stack.name, stack]));
    this.closedNamespaces = closedNamespacesOf(stacks);
    this.managers = managersOf(stacks);
    const declared = stacks.flatMap(({ name, capabilities }) =>
      [...capabilities.values()].map((capability) => ({ ...capability, stack: name })),
    );
    this.capabilities = new Map(declared.map((capability) => [capability.name, capability]));
  }

  readonly stack = (name: string): DeployedStack | undefined => this.#stacks.get(name);

  /** As semantics 1 ran them: a file that does not compile is left out, and the rest of its stack runs. */
  get overlookingErrors(): Catalogue {
    this.#overlookingErrors ??= new Catalogue(
      this.stacks.map((stack) => ({ ...stack, error: undefined })),
      this.position,
    );
    return this.#overlookingErrors;
  }

  get access(): DeclaredAccess {
    this.#access ??= new DeclaredAccess(this.stacks);
    return this.#access;
  }

  get stacks(): DeployedStack[] {
    return [...this.#stacks.values()];
  }
}

/** The stacks in effect. */
export function catalogueOf(state: State): Catalogue {
  const deployment = deploymentOf(state);
  let catalogue = catalogues.get(deployment);
  if (catalogue === undefined) {
    catalogue = new Catalogue(
      deployment.stacks.map((stack) => ({
        ...compiledVersion(stack, () => stackFiles(state, stack.manifest)).stack,
        version: stack.version,
        byOperator: stack.byOperator,
      })),
      deployment.position,
    );
    catalogues.set(deployment, catalogue);
  }
  return catalogue;
}
