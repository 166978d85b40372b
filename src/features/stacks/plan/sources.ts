import { secretFor } from "../../../projections/secrets.js";
import { sourceFolder } from "../../../stacks/layout.js";
import type { Source } from "../../../stacks/source-file.js";
import { sourceKinds } from "../../leases/kinds.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

function sourcesIn({ catalogue }: World, stack: string): ReadonlyMap<string, Source> {
  return catalogue.stack(stack)?.sources ?? new Map();
}

function sourceInWords({ kind: name, settings, manager, pull }: Source): string {
  const kind = sourceKinds.get(name);
  const parsed = kind?.settings.safeParse(settings);
  const access = kind && parsed?.success ? kind.access(parsed.data) : `a credential of the kind ${name}`;
  return `${access}${manager === undefined ? "" : `, made with ${manager}`}, with the pull policy ${pull}`;
}

/** A lease can come to give more while every grant stays as it is. */
export function sourceChanges(before: World, after: World, stack: string): PlannedChange[] {
  const [was, is] = [sourcesIn(before, stack), sourcesIn(after, stack)];
  return [...new Set([...was.keys(), ...is.keys()])].sort().flatMap((name): PlannedChange[] => {
    const [gave, gives] = [was.get(name), is.get(name)].map((source) => source && sourceInWords(source));
    const line = (action: PlannedChange["action"], text: string): PlannedChange[] => [
      { action, stack, name, text: `the source ${name} of ${stack} ${text}` },
    ];
    if (gave === undefined) return line("add_source", `is new, and gives ${gives}`);
    if (gives === undefined) return line("remove_source", "is removed; its live leases last until their runs end");
    return gave === gives ? [] : line("change_source", `now gives ${gives}; it gave ${gave}`);
  });
}

export function unstoredManagers(world: World, stack: string): string[] {
  return [...sourcesIn(world, stack).values()].flatMap(({ name, manager }) =>
    manager === undefined || secretFor(world.state, stack, manager)
      ? []
      : `${stack}/${sourceFolder}/${name}.yaml names the secret ${manager}, which nobody has stored; run: txco secrets set ${manager} --stack ${stack}`,
  );
}
