import type { EventData } from "../../events/index.js";
import { activeStacksMax } from "../../events/stacks/files.js";
import { type ActiveStack, deploymentOf } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import { keyOf, rows, under } from "../../projections/table.js";
import { accept, type Decider, refuse } from "../decision.js";

export function storeFilePart(data: EventData<"StackFileStored">): Decider<void> {
  return (state) => {
    const stored = state.fileParts.get(keyOf(data.hash, data.part)) !== undefined;
    return accept(stored ? [] : [{ type: "StackFileStored", data }], () => undefined);
  };
}

export interface Activation {
  /** The deployment that the stacks were checked against. */
  readonly basedOn: number;
  readonly stacks: readonly { readonly name: string; readonly manifest: string }[];
  readonly prune: boolean;
}

export interface Activated {
  readonly stacks: (ActiveStack & { readonly changed: boolean })[];
  readonly removed: string[];
}

function nextVersion(state: State, name: string): number {
  const [latest] = rows(state.stackVersions, { prefix: under(name), reverse: true, limit: 1 });
  return (latest?.version ?? 0) + 1;
}

/** Puts stacks whose files are already stored into effect, all at once. */
export function activateStacks({ basedOn, stacks, prune }: Activation): Decider<Activated> {
  return (state) => {
    const deployment = deploymentOf(state);
    if (deployment.position !== basedOn)
      return refuse("conflict", "other applies kept getting there first; apply again");

    const active = new Map(deployment.stacks.map((stack) => [stack.name, stack]));
    const outcome = stacks.map(({ name, manifest }) => {
      const current = active.get(name);
      if (current?.manifest === manifest) return { ...current, changed: false };
      return { name, version: nextVersion(state, name), manifest, changed: true };
    });
    const named = new Set(stacks.map(({ name }) => name));
    const absent = [...active.keys()].filter((name) => !named.has(name));
    if (!prune && named.size + absent.length > activeStacksMax) {
      return refuse("too_many", `a tenant has at most ${activeStacksMax} stacks; remove some with: txco apply --prune`);
    }

    const removed = prune ? absent : [];
    const changed = outcome.filter((stack) => stack.changed).map(({ changed: _, ...stack }) => stack);
    const idle = changed.length + removed.length === 0;
    return accept(idle ? [] : [{ type: "StacksActivated", data: { stacks: changed, removed } }], () => ({
      stacks: outcome,
      removed,
    }));
  };
}
