import type { EventData, NewEvent } from "../../events/index.js";
import { activeStacksMax } from "../../events/stacks/files.js";
import { type ActiveStack, deploymentOf } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { keyOf, rows, under } from "../../projections/table.js";
import { type AccessChange, eventOf } from "../access/changes.js";
import { authorize } from "../authority.js";
import { accept, type Decider, refuse } from "../decision.js";

export function storeFilePart(data: EventData<"StackFileStored">): Decider<void> {
  return (state) => {
    const stored = state.fileParts.get(keyOf(data.hash, data.part)) !== undefined;
    return accept(stored ? [] : [{ type: "StackFileStored", data }], () => undefined);
  };
}

/** Appends changes that do nothing until an activation names `staging`. */
export function stageChanges(changes: readonly AccessChange[], staging: string): Decider<void> {
  return (_state, { newId }) =>
    accept(
      changes.map((change) => eventOf(change, newId, staging)),
      () => undefined,
    );
}

/** The state that an apply was worked out on. */
export interface Basis {
  readonly deployment: number;
  /** The ledger's size before any of the rest was read. */
  readonly size: number;
  /** The principals and scopes that its changes depend on, so that no other traffic can hold it up. */
  readonly subjects: readonly string[];
}

export const keptLosing = "other changes kept getting there first; apply again";

export function isCurrent(state: State, { deployment, size, subjects }: Basis): boolean {
  const unchanged = (subject: string): boolean => (state.accessRevisions.get(subject) ?? 0) < size;
  return deploymentOf(state).position === deployment && subjects.every(unchanged);
}

export interface Activation {
  readonly basis: Basis;
  readonly stacks: readonly { readonly name: string; readonly manifest: string }[];
  readonly prune: boolean;
  /** The files are an operator's, and whoever activates them has not read them. */
  readonly byOperator?: true | undefined;
  /** The changes of access that go with the stacks, or the id under which they have been staged. */
  readonly access: readonly AccessChange[] | string;
}

export interface Activated {
  readonly stacks: (ActiveStack & { readonly changed: boolean })[];
  readonly removed: string[];
}

function nextVersion(state: State, name: string): number {
  const [latest] = rows(state.stackVersions, { prefix: under(name), reverse: true, limit: 1 });
  return (latest?.version ?? 0) + 1;
}

/** Puts stacks whose files are already stored into effect with their access, all at once. */
export function activateStacks({ basis, stacks, prune, access, byOperator }: Activation): Decider<Activated> {
  return (state, { actor, now, newId }) => {
    if (!isCurrent(state, basis)) return refuse("conflict", keptLosing);

    const active = new Map(deploymentOf(state).stacks.map((stack) => [stack.name, stack]));
    const outcome = stacks.map(({ name, manifest }) => {
      const current = active.get(name);
      // An admin who applies an operator's files vouches for them.
      const same = current?.manifest === manifest && !(current.byOperator && actor.kind === "admin" && !byOperator);
      return { name, version: same ? current.version : nextVersion(state, name), manifest, changed: !same };
    });
    const named = new Set(stacks.map(({ name }) => name));
    const absent = [...active.keys()].filter((name) => !named.has(name));
    if (!prune && named.size + absent.length > activeStacksMax) {
      return refuse("too_many", `a tenant has at most ${activeStacksMax} stacks; remove some with: txco apply --prune`);
    }

    const removed = prune ? absent : [];
    const changed = outcome.filter((stack) => stack.changed).map(({ changed: _, ...stack }) => stack);
    const beyond = authorize(
      state,
      actor,
      { verb: "apply", stacks: [...changed.map(({ name }) => name), ...removed] },
      now,
    );
    if (beyond !== undefined) return beyond;

    const staging = typeof access === "string" ? access : undefined;
    const events: NewEvent[] = typeof access === "string" ? [] : access.map((change) => eventOf(change, newId));
    if (changed.length + removed.length > 0 || staging !== undefined) {
      events.push({ type: "StacksActivated", data: { stacks: changed, removed, staging, by_operator: byOperator } });
    }
    return accept(events, () => ({ stacks: outcome, removed }));
  };
}
