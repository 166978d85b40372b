import { canonicalJson } from "../../../events/canonical-json.js";
import { secretFor } from "../../../projections/secrets.js";
import { sourceFolder } from "../../../stacks/layout.js";
import type { Source } from "../../../stacks/source-file.js";
import { leaseInWords } from "../../leases/source-words.js";
import { keysOf } from "./lists.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

function sourcesIn({ catalogue }: World, stack: string): ReadonlyMap<string, Source> {
  return catalogue.stack(stack)?.sources ?? new Map();
}

function sourceInWords(source: Source): string {
  return `${leaseInWords(source)}, with the pull policy ${source.pull}`;
}

/** Two sources of a stack with the same terms give the same access, whatever their names. */
export function termsOfSource({ kind, settings }: Source): string {
  return canonicalJson({ kind, settings });
}

/** Nobody can tell from the files whether another group or audience is wider, so each such edit counts as a gain. */
function gainsByEdit(stack: string, was: Source, is: Source): PlannedChange[] {
  if (termsOfSource(was) === termsOfSource(is)) return [];
  const { name } = is;
  const text = `whoever takes the lease ${name} of ${stack} gains ${leaseInWords(is)}, through an edit of its source; a run that holds one keeps what it has`;
  return [{ action: "gain", text, stack, leases: [name], through: "source" }];
}

/** A lease can come to give more while every grant stays as it is. */
export function sourceChanges(before: World, after: World, stack: string): PlannedChange[] {
  const [was, is] = [sourcesIn(before, stack), sourcesIn(after, stack)];
  return keysOf(was, is).flatMap((name): PlannedChange[] => {
    const [old, edited] = [was.get(name), is.get(name)];
    const line = (action: PlannedChange["action"], text: string): PlannedChange[] => [
      { action, stack, name, text: `the source ${name} of ${stack} ${text}` },
    ];
    if (edited === undefined) return line("remove_source", "is removed; its live leases last until their runs end");
    if (old === undefined) return line("add_source", `is new, and gives ${sourceInWords(edited)}`);
    const [gave, gives] = [sourceInWords(old), sourceInWords(edited)];
    const change = gave === gives ? [] : line("change_source", `now gives ${gives}; it gave ${gave}`);
    return [...gainsByEdit(stack, old, edited), ...change];
  });
}

export function unstoredManagers(world: World, stack: string): string[] {
  return [...sourcesIn(world, stack).values()].flatMap(({ name, manager }) =>
    manager === undefined || secretFor(world.state, stack, manager)
      ? []
      : `${stack}/${sourceFolder}/${name}.yaml names the secret ${manager}, which nobody has stored; run: txco secrets set ${manager} --stack ${stack}`,
  );
}
