import type { Context } from "../../commands/decision.js";
import { currentSemantics, recordedSemantics } from "../../commands/semantics.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import { ledgerFacts } from "../../projections/ledger.js";
import { storedFile } from "../../projections/stacks.js";
import type { State } from "../../projections/state.js";
import type { ApprovalEvent } from "../index/fold-approvals.js";
import { subjects } from "../index/fold-changes.js";
import { storyOf } from "../story/index.js";
import { who } from "../story/line.js";
import type { Cause, Check, Fix } from "./shapes.js";

export type MintEvent = LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">;

/** The ledger as seen from just before one decision. */
export interface Past {
  /** The decision's first event. */
  readonly position: number;
  /** Today's state: for what never changes, and to tell whether a fix is still needed. */
  readonly today: State;
  /** The last event about a subject, before `position`. */
  last<Type extends EventType = EventType>(subject: string): Promise<LedgerEvent<Type> | undefined>;
  at(position: number): Promise<LedgerEvent | undefined>;
  mintOf(grant: string): Promise<MintEvent | undefined>;
  lastMintOfRun(stack: string, run: string): Promise<MintEvent | undefined>;
  /** Every event of an approval, with those that came later. */
  approvalEvents(approval: string): Promise<ApprovalEvent[]>;
  /** The same ledger from just before another position. */
  before(position: number): Past;
  /** What the grant had spent, and the charge or child that last added to it. */
  spending(grant: string): Promise<{ spent: number; last: LedgerEvent | undefined }>;
}

type Events = readonly (LedgerEvent | undefined)[];

export function causeOf(event: LedgerEvent): Cause {
  const { position, at, type, actor } = event;
  return { position, at, type, by: who(actor), story: storyOf(event) };
}

function causesOf(events: Events): Cause[] {
  return [...new Map(events.flatMap((event) => (event ? [[event.position, causeOf(event)]] : []))).values()];
}

export function passed(name: string, detail: string, events: Events = []): Check {
  return { name, passed: true, detail, causes: causesOf(events) };
}

export function failed(name: string, detail: string, events: Events, fix: Fix): Check {
  return { name, passed: false, detail, causes: causesOf(events), fix };
}

export function fixesIn(checks: readonly Check[]): Fix[] {
  return checks.flatMap(({ fix }) => fix ?? []);
}

/** A command line for this tenant. The caller quotes any word that is not a checked name. */
export function txco({ today }: Past, words: string): string {
  const { tenant } = ledgerFacts(today);
  return `txco ${words}${tenant === "default" ? "" : ` --tenant ${tenant}`}`;
}

/** The fix, unless someone has seen to it already. */
export function unlessDone(done: boolean, what: string, fix: Fix): Fix {
  return done ? { text: `${what} since, so try again.` } : fix;
}

export interface StackThen {
  readonly event: LedgerEvent | undefined;
  /** Empty if the stack was not in effect. */
  readonly paths: readonly string[];
  read(path: string): string;
}

export async function stackThen(past: Past, name: string): Promise<StackThen> {
  const event = await past.last<"StacksActivated">(subjects.stack(name));
  const active = event?.data.stacks.find((stack) => stack.name === name);
  const hashes: Record<string, string> = active ? JSON.parse(storedFile(past.today, active.manifest)) : {};
  return { event, paths: Object.keys(hashes), read: (path) => storedFile(past.today, hashes[path] ?? "") };
}

/** Who asked for a recorded decision, when, and under which rules of decision. */
export function askerOf(
  { actor, at }: LedgerEvent,
  events: readonly LedgerEvent[],
): Pick<Context, "actor" | "now" | "semantics"> {
  return { actor, now: Date.parse(at), semantics: recordedSemantics(events) ?? currentSemantics };
}
