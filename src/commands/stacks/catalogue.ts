import { LRUCache } from "lru-cache";
import { type ActiveStack, type Deployment, deploymentOf, storedFile } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { atOnce, type Sliced } from "../../rules/index.js";
import { DeclaredAccess } from "../../stacks/access/declared-access.js";
import {
  type Capability,
  type CompiledStack,
  compileStack,
  type StackCompilation,
  type StackFiles,
} from "../../stacks/index.js";
import { managersOf } from "../../stacks/managers.js";
import { type ClosedNamespace, closedNamespacesOf } from "../../stacks/namespaces.js";

export interface DeployedStack extends CompiledStack {
  readonly version: number;
  readonly byOperator?: true | undefined;
}

export interface DeclaredCapability extends Capability {
  readonly stack: string;
}

/** Of source text. Any auditor can have stacks compiled, by planning them. */
const cachedCharactersMax = 48 * 1024 * 1024;

// Both caches are keyed by what determines their content, so they change no answer.
const compiledStacks = new LRUCache<string, StackCompilation>({ max: 2048, maxSize: cachedCharactersMax });
const catalogues = new WeakMap<Deployment, Catalogue>();

/** The files of one stack version, by path. */
export function stackFiles(state: State, manifest: string): StackFiles {
  return atOnce(readingStackFiles(state, manifest));
}

export function* readingStackFiles(state: State, manifest: string): Sliced<StackFiles> {
  const files: [string, string][] = [];
  for (const [path, hash] of Object.entries<string>(JSON.parse(storedFile(state, manifest)))) {
    files.push([path, storedFile(state, hash)]);
    yield;
  }
  return Object.fromEntries(files);
}

type Version = Pick<ActiveStack, "name" | "manifest">;

export function compiledAlready({ name, manifest }: Version): StackCompilation | undefined {
  return compiledStacks.get(`${name} ${manifest}`);
}

export function keepCompiled(
  { name, manifest }: Version,
  files: StackFiles,
  compiled: StackCompilation,
): StackCompilation {
  const size = Object.values(files).reduce((sum, text) => sum + text.length, 1);
  compiledStacks.set(`${name} ${manifest}`, compiled, { size });
  return compiled;
}

/** Compiles the files that a manifest lists, once. */
export function compiledVersion(version: Version, read: () => StackFiles): StackCompilation {
  const compiled = compiledAlready(version);
  if (compiled !== undefined) return compiled;
  const files = read();
  return keepCompiled(version, files, compileStack(version.name, files));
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
