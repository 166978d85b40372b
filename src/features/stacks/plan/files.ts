import { appStack, tenantStackName } from "../../../events/names.js";
import { resourcesOf } from "../../../projections/grants/run-grants.js";
import { deploymentOf, storedFile } from "../../../projections/stacks.js";
import { accessPath, tenantPath } from "../../../stacks/layout.js";
import type { Draft } from "../draft.js";
import { somePaths } from "./lists.js";
import { resourceInWords, type World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

const pathsShownMax = 10;

function resourcesIn({ catalogue }: World, stack: string, sandbox: string): string[] {
  const declared = catalogue.stack(appStack(stack))?.sandboxes.get(sandbox);
  return resourcesOf(declared ? [declared] : []);
}

/** These matter to principals that no file declares too, and those have no line of gains and losses. */
function sandboxChanges(before: World, after: World, stack: string): PlannedChange[] {
  return [...(before.catalogue.stack(stack)?.sandboxes.keys() ?? [])].flatMap((name) => {
    const [was, is] = [resourcesIn(before, stack, name), resourcesIn(after, stack, name)];
    const only = (these: string[], others: string[], verb: string): string[] => {
      const names = these.filter((each) => !others.includes(each)).map(resourceInWords);
      return names.length === 0 ? [] : [`${verb} ${names.join(", ")}`];
    };
    const edits = [...only(is, was, "now names"), ...only(was, is, "no longer names")];
    const text = `the sandbox ${name} of ${stack} ${edits.join(", and ")}`;
    return edits.length === 0 ? [] : { action: "change_sandbox", stack, name, text };
  });
}

/**
 * The files that differ. An access file is judged by its effects, which have their own lines, so an edit of one is
 * only a note: declaring what is so already changes nothing.
 */
export function fileChanges(
  before: World,
  after: World,
  { versions, removed }: Draft,
): { changes: PlannedChange[]; notes: string[] } {
  const active = new Map(deploymentOf(before.state).stacks.map(({ name, manifest }) => [name, manifest]));
  const changes: PlannedChange[] = [];
  const notes: string[] = [];
  for (const { name: stack, manifest, text } of versions) {
    const earlier = active.get(stack);
    if (earlier === manifest) continue;
    if (stack === tenantStackName) {
      notes.push(`${tenantPath} ${earlier === undefined ? "is new" : "was edited"}`);
    } else if (earlier === undefined) {
      changes.push({ action: "add_stack", stack, text: `the stack ${stack} is new` });
    } else {
      const [was, is]: Record<string, string>[] = [storedFile(before.state, earlier), text].map((each) =>
        JSON.parse(each),
      );
      const differing = Object.keys({ ...was, ...is }).filter((path) => was?.[path] !== is?.[path]);
      const paths = differing.filter((path) => path !== accessPath).sort();
      if (paths.length < differing.length) {
        const fate = was?.[accessPath] === undefined ? "is new" : is?.[accessPath] ? "was edited" : "is removed";
        notes.push(`${stack}/${accessPath} ${fate}`);
      }
      const listed = somePaths(paths, pathsShownMax);
      if (paths.length > 0)
        changes.push({ action: "change_stack", stack, text: `the stack ${stack} changes: ${listed}` });
      changes.push(...sandboxChanges(before, after, stack));
    }
  }
  for (const stack of removed) {
    const text = `${stack === tenantStackName ? tenantPath : `the stack ${stack}`} is removed`;
    changes.push({ action: "remove_stack", stack, text });
  }
  return { changes, notes };
}
