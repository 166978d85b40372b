import type { Actor } from "../events/fields.js";
import { onlyRow } from "./ledger.js";
import type { Projection, StateOf } from "./projection.js";
import { keyOf, required } from "./table.js";

export interface ActiveStack {
  readonly name: string;
  readonly version: number;
  readonly manifest: string;
  /** An operator applied it, so it must not reach out of its tenant. */
  readonly byOperator?: true | undefined;
}

export interface StackVersion extends ActiveStack {
  readonly position: number;
  readonly appliedAt: string;
  readonly appliedBy: Actor;
}

/** The stacks in effect since `position`. A run holds on to one, and so keeps the versions it began with. */
export interface Deployment {
  readonly position: number;
  readonly stacks: readonly ActiveStack[];
}

export interface StackRows {
  /** By content hash and part. */
  fileParts: { readonly parts: number; readonly text: string };
  /** One row. */
  deployment: Deployment;
  /** Every deployment that there has been, by position. */
  deployments: Deployment;
  /** By stack and version. */
  stackVersions: StackVersion;
}

type State = StateOf<StackRows>;

const nothingDeployed: Deployment = { position: 0, stacks: [] };

export function deploymentOf(state: State): Deployment {
  return state.deployment.get(onlyRow) ?? nothingDeployed;
}

/** The text of a file whose parts are all stored. */
export function storedFile(state: State, hash: string): string {
  const { parts } = required(state.fileParts, keyOf(hash, 0));
  return Array.from({ length: parts }, (_, part) => required(state.fileParts, keyOf(hash, part)).text).join("");
}

export const stackTables: Projection<StackRows> = {
  tables: ["fileParts", "deployment", "deployments", "stackVersions"],
  folds: {
    StackFileStored(tables, { data: { hash, part, parts, text } }) {
      tables.fileParts.set(keyOf(hash, part), { parts, text });
    },
    StacksActivated(tables, { at, actor, position, data }) {
      const replaced = new Set([...data.removed, ...data.stacks.map((stack) => stack.name)]);
      const kept = deploymentOf(tables).stacks.filter((stack) => !replaced.has(stack.name));
      const byOperator = actor.kind === "admin" || actor.kind === "node" ? data.by_operator : (true as const);
      const stacks = [...kept, ...data.stacks.map((stack) => ({ ...stack, byOperator }))].sort((a, b) =>
        a.name < b.name ? -1 : 1,
      );
      tables.deployment.set(onlyRow, { position, stacks });
      tables.deployments.set(keyOf(position), { position, stacks });
      for (const stack of data.stacks) {
        const version = { ...stack, byOperator, position, appliedAt: at, appliedBy: actor };
        tables.stackVersions.set(keyOf(stack.name, stack.version), version);
      }
    },
  },
};
