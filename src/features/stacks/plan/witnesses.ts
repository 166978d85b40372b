import type { DeclaredAccess } from "../../../stacks/access/declared-access.js";
import type { PlannedChange } from "./shapes.js";

export function witnessChanges(before: DeclaredAccess, after: DeclaredAccess): PlannedChange[] {
  const removed = before.witnesses
    .filter((was) => !after.witnesses.some(({ name }) => name === was.name))
    .map(
      ({ name }): PlannedChange => ({
        action: "remove_witness",
        name,
        text: `the witness ${name} no longer gets checkpoints, so it cannot show a fork or a rollback`,
      }),
    );
  const others = after.witnesses.flatMap((is): PlannedChange[] => {
    const { name } = is;
    const was = before.witnesses.find((each) => each.name === name);
    if (was === undefined) {
      const text = `the witness ${name} at ${is.url} gets each checkpoint, and so learns the tenant's name and rate of events`;
      return [{ action: "add_witness", name, text }];
    }
    const changed = (["url", "key", "ca"] as const)
      .filter((key) => was[key] !== is[key])
      .map((key) => (key === "ca" ? key : `${key} ${is[key]}`));
    return changed.length === 0
      ? []
      : [{ action: "change_witness", name, text: `the witness ${name} has new settings: ${changed.join("; ")}` }];
  });
  return [...removed, ...others];
}
