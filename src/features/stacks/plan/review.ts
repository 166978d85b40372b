import { changeInWords, eventOf } from "../../../commands/access/changes.js";
import { isoTime } from "../../../commands/decision.js";
import { formatVersion, type LedgerEvent } from "../../../events/index.js";
import { appStack, releasedBy, tenantStackName } from "../../../events/names.js";
import { Layer } from "../../../projections/layer.js";
import { secretFor } from "../../../projections/secrets.js";
import { deploymentOf, storedFile } from "../../../projections/stacks.js";
import { applyEvent, type State, tablesOver } from "../../../projections/state.js";
import { pacing } from "../../../runtime/pace.js";
import { tenantPath } from "../../../stacks/layout.js";
import { contentHash } from "../../../stacks/manifest.js";
import type { Draft } from "../draft.js";
import { declarationChanges } from "./declarations.js";
import { gainsAndLosses, membershipChanges } from "./gains.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";

const pathsShownMax = 10;

/** A draft, as a reviewer reads it. */
export interface Review {
  readonly before: World;
  readonly after: World;
  readonly changes: PlannedChange[];
  readonly warnings: string[];
  /** The same for two drafts just when they have the same files and the same effects. */
  readonly digest: string;
}

/** The state with a draft's changes of access folded over it, in memory. */
async function stateAfter(state: State, { changes }: Draft, now: number, pace: () => Promise<void>): Promise<State> {
  const tables = tablesOver((name) => new Layer<unknown>(state[name]));
  const envelope = { v: formatVersion, id: "", tenant: "", at: isoTime(now), rid: "", actor: { kind: "node" } };
  for (const [index, change] of changes.entries()) {
    await pace();
    const event = eventOf(change, (prefix) => `${prefix}_planned${index}`);
    applyEvent(tables, { ...envelope, position: Number.MAX_SAFE_INTEGER - index, ...event } as LedgerEvent);
  }
  return tables;
}

function stackChanges(state: State, { versions, removed }: Draft): PlannedChange[] {
  const active = new Map(deploymentOf(state).stacks.map(({ name, manifest }) => [name, manifest]));
  const shown = (stack: string): string => (stack === tenantStackName ? tenantPath : `the stack ${stack}`);
  const changed = versions.flatMap(({ name: stack, manifest, text }): PlannedChange[] => {
    const earlier = active.get(stack);
    if (earlier === undefined) return [{ action: "add_stack", stack, text: `${shown(stack)} is new` }];
    if (earlier === manifest) return [];
    const [was, is]: Record<string, string>[] = [storedFile(state, earlier), text].map((each) => JSON.parse(each));
    const paths = Object.keys({ ...was, ...is })
      .filter((path) => was?.[path] !== is?.[path])
      .sort();
    const listed = `: ${paths.slice(0, pathsShownMax).join(", ")}${paths.length > pathsShownMax ? ", and more" : ""}`;
    return [
      { action: "change_stack", stack, text: `${shown(stack)} changes${stack === tenantStackName ? "" : listed}` },
    ];
  });
  return [
    ...changed,
    ...removed.map((stack) => ({ action: "remove_stack" as const, stack, text: `${shown(stack)} is removed` })),
  ];
}

function unstoredSecrets({ state, catalogue }: World, stack: string): string[] {
  return [...(catalogue.stack(stack)?.sandboxes.values() ?? [])].flatMap((sandbox) =>
    releasedBy(sandbox)
      .filter((name) => secretFor(state, stack, name) === undefined)
      .map(
        (name) =>
          `${stack}/SANDBOXES/${sandbox.name}.yaml names the secret ${name}, which nobody has stored; run: txco secrets set ${name} --stack ${appStack(stack)}`,
      ),
  );
}

/** Says what a draft would change. It reads no secret's value, and lets releases go on meanwhile. */
export async function reviewDraft(state: State, draft: Draft, now: number): Promise<Review> {
  const pace = pacing();
  const before = { state, catalogue: draft.before, now };
  const after = { state: await stateAfter(state, draft, now, pace), catalogue: draft.after, now };
  const [was, is] = [draft.before.access, draft.after.access];
  const memberships = membershipChanges(was, is);

  const changes: PlannedChange[] = [];
  for (const principal of [...new Set([...was.principals.keys(), ...is.principals.keys()])].sort()) {
    await pace();
    for (const change of gainsAndLosses(before, after, principal, memberships)) changes.push(change);
  }
  const steps = draft.changes.map((change) => {
    const { action, stack, drift } = change;
    const about = {
      principal: "principal" in change ? change.principal : undefined,
      name: "name" in change ? change.name : undefined,
    };
    return {
      action,
      text: changeInWords(change),
      stack,
      ...about,
      kind: "kind" in change ? change.kind : undefined,
      drift,
    };
  });
  await pace();
  const all = changes.concat(declarationChanges(was, is, memberships), steps, stackChanges(state, draft));

  const warnings = [...draft.warnings];
  for (const { name } of draft.versions) await pace().then(() => warnings.push(...unstoredSecrets(after, name)));
  const files = draft.versions.map(({ name, manifest }) => `${name} ${manifest}`).sort();
  const digest = contentHash([...files, ...all.map(({ text }) => text).sort()].join("\n"));
  return { before, after, changes: all, warnings, digest };
}
