import type { Actor } from "../../events/fields.js";
import type { LedgerEvent } from "../../events/index.js";
import { Refused } from "../../ledger/errors.js";
import { plural } from "../../wording/counts.js";
import { subjects } from "../index/fold-changes.js";
import { concerns } from "../index/registry.js";
import { ownedCount } from "../replay/replayers.js";
import { approvalHistory } from "./approval-history.js";
import { explainApproval, withApprovals } from "./approvals.js";
import { type Explainer, explainerOf } from "./explainers.js";
import { forItsSubject, isOwnRefusal } from "./own-refusals.js";
import { causeOf, type Past } from "./past.js";
import type { Explained, Explanation } from "./shapes.js";

const decisionsExplainedMax = 20;
const eventsToldMax = 100;

/** A ledger whose events can be looked up. */
export interface Archive {
  readonly size: number;
  eventsOfRequest(rid: string): Promise<LedgerEvent[]>;
  before(position: number): Past;
}

export type Target = { readonly rid: string } | { readonly position: number } | { readonly approval: string };

interface Found {
  readonly explainer: Explainer;
  readonly outcome: LedgerEvent;
  readonly events: readonly LedgerEvent[];
}

function decisionsIn(events: readonly LedgerEvent[]): Found[] {
  const found: Found[] = [];
  let before: LedgerEvent[] = [];
  for (const outcome of events) {
    const explainer = explainerOf(outcome);
    if (explainer === undefined) {
      before.push(outcome);
      continue;
    }
    found.push({ explainer, outcome, events: [...before.slice(before.length - ownedCount(outcome, before)), outcome] });
    before = [];
  }
  return found;
}

function isRefusal({ outcome }: Found): boolean {
  return outcome.type.endsWith("Refused");
}

type Repeat = LedgerEvent<"RefusalsRepeated" | "OpRefusalsRepeated">;

function isRepeat(event: LedgerEvent | undefined): event is Repeat {
  return event?.type === "RefusalsRepeated" || event?.type === "OpRefusalsRepeated";
}

function repeats({ outcome: { type, data } }: Found, repeat: Repeat): boolean {
  if (repeat.type === "OpRefusalsRepeated") {
    if (type === "SignInRefused") return data.reason === repeat.data.reason;
    return (type === "MintRefused" ? data.code : type === "CredentialRefused" && data.cause) === repeat.data.reason;
  }
  return "reason" in data && "grant" in data && data.grant === repeat.data.grant && data.reason === repeat.data.reason;
}

/** The checks are run on the state of the time, and the verdict is the record's, so a dishonest record can show here. */
function flagged(explanation: Explanation): Explanation {
  const { verdict, checks, requests, outcome } = explanation;
  const binding = [...checks, ...requests.flatMap((request) => (request.rules?.rule ? [] : request.checks))];
  if (verdict === "refuse" || binding.every((check) => check.passed)) return explanation;
  const warning = "This was recorded as allowed although a check fails and no rule overrode it; see: txco audit replay";
  return { ...explanation, outcome: [...outcome, warning] };
}

async function explainOne(archive: Archive, found: Found, known?: Repeat): Promise<Explanation> {
  const { explainer, outcome, events } = found;
  const past = archive.before((events[0] ?? outcome).position);
  const explanation = flagged(await withApprovals(past, await explainer(past, outcome, events), outcome, events));
  const repeat = known ?? (await archive.before(archive.size).last<Repeat["type"]>(subjects.repeats(outcome.rid)));
  if (repeat === undefined || !repeats(found, repeat)) return explanation;
  const times = `${repeat.data.count} more ${plural(repeat.data.count, "time")}`;
  const told = `It was asked ${times} inside the refusal window, and refused with no charge and no event of its own (@${repeat.position}).`;
  return { ...explanation, outcome: [...explanation.outcome, told] };
}

async function wholeApproval(archive: Archive, id: string): Promise<Explained> {
  const now = archive.before(archive.size);
  const history = await approvalHistory(now, id);
  if (history === undefined)
    throw new Refused("not_found", `this tenant has no approval ${id}; see: txco approval list`);
  return { rid: history.approval.rid, count: 1, items: [explainApproval(now, history)], omitted: 0, events: [] };
}

async function answer(archive: Archive, rid: string, found: Found[], told: LedgerEvent[]): Promise<Explained> {
  const [only, other] = told;
  if (found.length === 0 && only !== undefined && other === undefined && concerns("approvals", only))
    return { ...(await wholeApproval(archive, only.data.approval)), rid };
  // Whoever asks is most likely after a refusal.
  const kept = new Set([...new Set([...found.filter(isRefusal), ...found])].slice(0, decisionsExplainedMax));
  const repeat = told.find(isRepeat);
  const items: Explanation[] = [];
  for (const each of found) if (kept.has(each)) items.push(await explainOne(archive, each, repeat));
  const events = items.length > 0 ? [] : told.slice(0, eventsToldMax).map(causeOf);
  return { rid, count: items.length, items, omitted: found.length - items.length, events };
}

async function explainEvent(archive: Archive, event: LedgerEvent): Promise<Explained> {
  const rid = isRepeat(event) ? event.data.first_rid : event.rid;
  const found = decisionsIn(await archive.eventsOfRequest(rid)).filter((decision) =>
    isRepeat(event) ? repeats(decision, event) : decision.events.some(({ position }) => position === event.position),
  );
  return answer(archive, rid, found, [event]);
}

/** Explains the decisions of a request, the one that the event at a position is part of, or an approval. */
export async function explain(archive: Archive, target: Target): Promise<Explained> {
  if ("approval" in target) return wholeApproval(archive, target.approval);
  if ("position" in target) {
    const event = target.position < archive.size && (await archive.before(archive.size).at(target.position));
    if (event) return explainEvent(archive, event);
    throw new Refused("not_found", `there is no event @${target.position}; the last is @${archive.size - 1}`);
  }
  const events = await archive.eventsOfRequest(target.rid);
  const [first] = events;
  if (isRepeat(first)) return explainEvent(archive, first);
  if (first !== undefined) return answer(archive, target.rid, decisionsIn(events), events);
  throw new Refused(
    "not_found",
    `this tenant's ledger has no request ${target.rid}. If the work is another tenant's, add --tenant. A request with ` +
      "bad arguments or a forged token, or one that met an outage, is only in the chassis's log. Why a sign-in's token " +
      "was refused is also kept for a while in the memory of the node that refused it",
  );
}

/** For a person or workload with no role. Someone else's request gets the same answer as one that was never made. */
export async function explainOwnRefusals(archive: Archive, target: Target, asker: Actor): Promise<Explained> {
  const own: Found[] = [];
  const rid = "rid" in target ? target.rid : undefined;
  for (const found of decisionsIn(rid === undefined ? [] : await archive.eventsOfRequest(rid))) {
    if (await isOwnRefusal(archive.before(archive.size), asker, found.outcome)) own.push(found);
  }
  if (rid === undefined || own.length === 0) {
    const message =
      "that is not the request id (rid_…) of a refusal of yours; only an auditor can have any other explained";
    throw new Refused("not_found", message);
  }
  const explained = await answer(archive, rid, own, []);
  return { ...explained, items: explained.items.map(forItsSubject) };
}
