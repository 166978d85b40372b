import { type AccessChange, changeInWords, eventOf } from "../../../commands/access/changes.js";
import { isoTime } from "../../../commands/decision.js";
import { isGrantStack } from "../../../commands/grants/grant-rules.js";
import { formatVersion, type LedgerEvent } from "../../../events/index.js";
import { appStack, releasedBy } from "../../../events/names.js";
import { Layer } from "../../../projections/layer.js";
import { secretFor } from "../../../projections/secrets.js";
import { applyEvent, type State, tablesOver } from "../../../projections/state.js";
import { pacing } from "../../../runtime/pace.js";
import { contentHash } from "../../../stacks/manifest.js";
import type { Draft } from "../draft.js";
import { approvalChanges, unreachableCounts, waysRoundApprovals } from "./approvals.js";
import { declarationChanges } from "./declarations.js";
import { feedChanges, unstoredFeedSecrets } from "./feeds.js";
import { fileChanges } from "./files.js";
import { gainsAndLosses, membershipChanges } from "./gains.js";
import { keysOf } from "./lists.js";
import { holdersInWords, laterPolicyChanges } from "./policies.js";
import type { World } from "./reach.js";
import { erasureWarnings, retentionChanges } from "./retention.js";
import { routeChanges } from "./routes.js";
import type { PlannedChange } from "./shapes.js";
import { sourceChanges, unstoredManagers } from "./sources.js";

/** A draft, as a reviewer reads it. */
export interface Review {
  readonly before: World;
  readonly after: World;
  readonly changes: PlannedChange[];
  readonly warnings: string[];
  readonly notes: string[];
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

function stepOf(before: World, change: AccessChange): PlannedChange {
  const { action, stack, drift } = change;
  const text = changeInWords(change);
  if (change.action === "create_principal") return { action, text, stack, principal: change.principal };
  if (change.action === "set_pull")
    return { action, text: text + holdersInWords(before, change), stack, name: change.name, drift };
  return { action, text, stack, principal: change.principal, kind: change.kind, name: change.name, drift };
}

function unstoredSecrets({ state, catalogue }: World, stack: string): string[] {
  return [...(catalogue.stack(stack)?.sandboxes.values() ?? [])].flatMap((sandbox) =>
    [...new Set([...releasedBy(sandbox), ...(sandbox.uses ?? [])])]
      .filter((name) => secretFor(state, stack, name) === undefined)
      .map(
        (name) =>
          `${stack}/SANDBOXES/${sandbox.name}.yaml names the secret ${name}, which nobody has stored; run: txco secrets set ${name} --stack ${appStack(stack)}`,
      ),
  );
}

export function editsGrantRules(changes: readonly PlannedChange[]): boolean {
  return changes.some(({ action, stack = "" }) => action.endsWith("_stack") && isGrantStack(stack));
}

/** Says what a draft would change. It reads no secret's value, and lets releases go on meanwhile. */
export async function reviewDraft(state: State, draft: Draft, now: number, signal?: AbortSignal): Promise<Review> {
  const pace = pacing(signal);
  const before = { state, catalogue: draft.before, now };
  const after = { state: await stateAfter(state, draft, now, pace), catalogue: draft.after, now };
  const [was, is] = [draft.before.access, draft.after.access];
  const memberships = membershipChanges(was, is);

  const changes: PlannedChange[] = [];
  for (const principal of keysOf(was.principals, is.principals)) {
    await pace();
    for (const change of gainsAndLosses(before, after, principal, memberships)) changes.push(change);
  }
  for (const change of declarationChanges(was, is, memberships)) changes.push(change);
  changes.push(...feedChanges(draft));
  for (const change of draft.changes) await pace().then(() => changes.push(stepOf(before, change)));
  for (const stack of [...draft.versions.map(({ name }) => name), ...draft.removed]) {
    await pace().then(() => changes.push(...laterPolicyChanges(before, after, stack)));
    changes.push(...sourceChanges(before, after, stack));
    for (const change of routeChanges(before, after, stack)) changes.push(change);
  }
  changes.push(...retentionChanges(draft));
  const { changes: ofFiles, notes } = fileChanges(before, after, draft);
  const all = changes.concat(approvalChanges(before, after), ofFiles);

  const warnings = [
    ...(await erasureWarnings(state, draft, now)),
    ...draft.warnings,
    ...waysRoundApprovals(after),
    ...unreachableCounts(after),
  ];
  for (const { name } of draft.versions)
    await pace().then(() => warnings.push(...unstoredSecrets(after, name), ...unstoredManagers(after, name)));
  warnings.push(...unstoredFeedSecrets(state, draft));
  if (editsGrantRules(ofFiles))
    warnings.push("the _grant rules change, and may allow what is refused today; who would gain by that is not listed");
  const files = draft.versions.map(({ name, manifest }) => `${name} ${manifest}`).sort();
  const digest = contentHash([...files, ...all.map(({ text }) => text).sort()].join("\n"));
  return { before, after, changes: all, warnings, notes, digest };
}
