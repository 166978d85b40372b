import { restoreMarkOf } from "../../keys/origin.js";
import type { Restore } from "../../projections/proof.js";
import type { Rotations } from "./signed-head.js";

/**
 * Every restore that anything shows, oldest first. The signed origin always shows the last one that changed it, so
 * leaving out a key change or an event hides nothing that a witness's word depends on.
 */
export function restoresShown(origin: string, rotations: Rotations, recorded: readonly Restore[] = []): Restore[] {
  const origins = [...rotations.map(({ checkpoint_key }) => checkpoint_key.split("+")[0] ?? ""), origin];
  const marked = origins.flatMap((each) => restoreMarkOf(each) ?? []).map(({ position }): Restore => ({ position }));
  const byPosition = new Map([...marked, ...recorded].map((restore) => [restore.position, restore]));
  return [...byPosition.values()].sort((a, b) => a.position - b.position);
}
