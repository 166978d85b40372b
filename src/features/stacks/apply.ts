import { setImmediate as afterOtherWork } from "node:timers/promises";
import { type AccessChange, changeInWords } from "../../commands/access/changes.js";
import { together } from "../../commands/decision.js";
import { declaringFeeds } from "../../commands/feeds.js";
import { storeSecrets } from "../../commands/secrets.js";
import {
  type Activated,
  activateStacks,
  isCurrent,
  keptLosing,
  stageChanges,
  storeFilePart,
} from "../../commands/stacks/activation.js";
import { catalogueOf } from "../../commands/stacks/catalogue.js";
import type { EventData } from "../../events/index.js";
import { filePartCharsMax } from "../../events/stacks/files.js";
import { Refused } from "../../ledger/errors.js";
import { liveSecret } from "../../projections/secrets.js";
import type { OpContext } from "../../runtime/op.js";
import { pacing } from "../../runtime/pace.js";
import { whileWanted } from "../../runtime/while-wanted.js";
import { contentHash } from "../../stacks/manifest.js";
import type { KnownOps } from "../../stacks/op-options.js";
import { chunksOf } from "../../system/chunks.js";
import { newId } from "../../system/ids.js";
import { endUnadmittedGrants } from "../grants/readmission-reactor.js";
import type { SealedVersion } from "../secrets/new-versions.js";
import { type Application, type Draft, draftApplication } from "./draft.js";
import { commandsNeedingIsolation } from "./operator-limits.js";
import { refusePastedSecrets } from "./pasted-secrets.js";
import { unstoredFeedSecrets } from "./plan/feeds.js";
import { erasureWarnings } from "./plan/retention.js";
import { reviewDraft } from "./plan/review.js";

const driftShownMax = 20;
const partsInFlightMax = 256;
/** Few enough to share a commit with the activation of every stack. More are staged, this many at a time. */
const changesPerCommitMax = 200;
const attemptsMax = 8;

interface Order extends Application {
  readonly overwrite_drift?: boolean | undefined;
  /** The digest of a plan. The apply is refused unless it would do just what that said. */
  readonly plan?: string | undefined;
  /** New secrets, which are stored in the commit that activates the stacks. */
  readonly secrets?: readonly SealedVersion[];
  /** For a rollback to a version that an operator applied. */
  readonly byOperator?: true | undefined;
}

type Applied = Activated & { warnings: string[]; access: string[] };

/** Checks the stacks, stores their files, and activates all of them with their access, or none. */
export async function applyStacks(context: OpContext, order: Order, knownOps: KnownOps): Promise<Applied> {
  const { secrets = [] } = order;
  for (let attempt = 1; ; attempt += 1) {
    const draft = await whileWanted(context, undefined, (signal) =>
      // The search comes before lint, whose messages may quote a few characters of a file.
      draftApplication(context, order, knownOps, signal, async (compiled) => {
        if (attempt === 1) await refusePastedSecrets(context.tenant, order.stacks, compiled, secrets, signal);
      }),
    );
    const { basis, versions, changes } = draft;
    const objection = await objectionTo(context, order, draft);
    if (objection !== undefined) {
      // What another apply changed while this one was being worked out would pass for drift.
      const stands = await context.read((state) => isCurrent(state, basis));
      if (stands || attempt === attemptsMax) throw new Refused("conflict", stands ? objection : keptLosing);
      continue;
    }

    await storeFiles(context, [
      ...Object.values(order.stacks).flatMap(Object.values),
      ...versions.map(({ text }) => text),
    ]);
    const erasing = await erasureWarnings(context.tenant.ledger.state, draft, context.tenant.clock());
    const access = changes.length > changesPerCommitMax ? await stage(context, changes) : changes;
    const stacks = versions.map(({ name, manifest }) => ({ name, manifest }));
    try {
      const activated = await context.submit(
        together(
          declaringFeeds(
            draft.after.access.feeds,
            activateStacks({ basis, stacks, prune: order.prune, access, byOperator: order.byOperator }),
          ),
          storeSecrets(
            secrets.map(({ version }) => version),
            "be new",
            draft.after.access,
          ),
        ),
        secrets.map(({ sealed }) => sealed),
      );
      // Their next request would be refused anyway, and a reactor ends them if this cannot.
      const unended = await endUnadmittedGrants(context.tenant).then(
        () => [],
        () => ["some run grants that no entry admits are refused, and have yet to be recorded as ended"],
      );
      const limited = commandsNeedingIsolation(catalogueOf(context.tenant.ledger.state), order.stacks);
      const warnings = [
        ...erasing,
        ...draft.warnings,
        ...unended,
        ...limited,
        ...unstoredFeedSecrets(context.tenant.ledger.state, draft),
      ];
      return { ...activated, warnings, access: changes.map(changeInWords) };
    } catch (error) {
      // Another change got there first, so the stacks are checked again against what it left.
      const overtaken = error instanceof Refused && error.code === "conflict";
      if (!overtaken || attempt === attemptsMax) throw error;
    }
  }
}

async function objectionTo({ tenant }: OpContext, order: Order, draft: Draft): Promise<string | undefined> {
  if (order.plan !== undefined && (await reviewDraft(tenant.ledger.state, draft, tenant.clock())).digest !== order.plan)
    return "nothing was applied: the plan is no longer what would happen; make and review a new one";

  // Someone may have tightened access by hand in an incident, and a routine apply must not undo that.
  const undone = draft.changes.filter(({ drift }) => drift === "tightened").map(changeInWords);
  if (undone.length === 0 || order.overwrite_drift) return undefined;
  const listed = `${undone.slice(0, driftShownMax).join("; ")}${undone.length > driftShownMax ? "; and more" : ""}`;
  return `nothing was applied, since it would undo drift: ${listed}. Change the files to match, or add --overwrite-drift`;
}

async function stage(context: OpContext, changes: readonly AccessChange[]): Promise<string> {
  const staging = newId("stg");
  for (const some of chunksOf(changes, changesPerCommitMax)) {
    await context.submit(stageChanges(some, staging));
    // The tenant decides nothing else while the changes take effect, so the rows that they amend are cached beforehand.
    for (const change of some)
      if (change.action === "set_pull") liveSecret(context.tenant.ledger.state, change.name, change.scope);
    await afterOtherWork();
  }
  return staging;
}

async function storeFiles(context: OpContext, texts: readonly string[]): Promise<void> {
  const pace = pacing();
  const parts: EventData<"StackFileStored">[] = [];
  for (const text of new Set(texts)) {
    await pace();
    const whole = { hash: contentHash(text), parts: Math.max(1, Math.ceil(text.length / filePartCharsMax)) };
    for (let part = 0; part < whole.parts; part++)
      parts.push({ ...whole, part, text: text.slice(part * filePartCharsMax, (part + 1) * filePartCharsMax) });
  }
  for (const some of chunksOf(parts, partsInFlightMax)) {
    await Promise.all(some.map((part) => context.submit(storeFilePart(part))));
    // A commit to SQLite never waits, so one after another would keep every other request out.
    await afterOtherWork();
  }
}
