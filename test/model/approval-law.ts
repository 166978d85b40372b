import { isDeepStrictEqual } from "node:util";
import { law, uphold } from "./law.js";

const appOf = (stack) => stack.split("/_")[0];
const sorted = (items) => items.toSorted((a, b) => a.name.localeCompare(b.name));
const listed = (items) => [...new Set(items.map(({ sandbox, name }) => `${sandbox} ${name}`))].sort();
const agree = (one, other, keys) => keys.every((key) => isDeepStrictEqual(one[key], other[key]));
const check = (holds, event) => uphold(law.approved, holds, event);

/** An approval allows at most one thing, and only what was shown. It reads nothing but the stored events. */
export class ApprovalLaw {
  #approvals = new Map();
  #mints = new Map();
  #disabled = new Set();
  /** What the latest request has had so far: the approval that it used up, and the policies that its rules named. */
  #request = {};

  observe(event) {
    const { type, rid } = event;
    if (!this[type]) return;
    if (this.#request.rid !== rid) {
      check(!this.#request.used, event);
      this.#request = { rid, policies: [] };
    }
    this[type](event.data, event);
  }

  PersonDisabled = ({ person }) => this.#disabled.add(person);
  PersonEnabled = ({ person }) => this.#disabled.delete(person);

  ApprovalRequested(data, event) {
    check(!this.#approvals.has(data.approval), event);
    this.#approvals.set(data.approval, { ...data, deadline: data.decide_by, voters: new Set() });
  }

  #open({ approval: id, digest }, event) {
    const approval = this.#approvals.get(id);
    check(approval && !approval.ended && approval.digest === digest && event.at < approval.deadline, event);
    return approval;
  }

  ApprovalVoted(data, event) {
    const { voters, barred, requester } = this.#open(data, event);
    check(event.actor.person === data.person && ![...barred, requester.person].includes(data.person), event);
    voters.add(data.person);
  }

  ApprovalGranted(data, event) {
    Object.assign(this.#open(data, event), { granted: true, deadline: data.use_by });
  }

  ApprovalDenied = ({ approval }) => Object.assign(this.#approvals.get(approval), { ended: true });
  ApprovalCancelled = this.ApprovalDenied;
  ApprovalExpired = this.ApprovalDenied;

  ApprovalUsed(data, event) {
    const approval = this.#open(data, event);
    const counted = new Set(data.approvers.filter((one) => approval.voters.has(one) && !this.#disabled.has(one)));
    check(approval.granted && approval.policies.every(({ count }) => counted.size >= count), event);
    check(counted.size === data.approvers.length && isDeepStrictEqual(data.input, approval.subject.input), event);
    approval.ended = true;
    this.#request.used = { ...approval, inForce: data.policies };
  }

  BreakGlassUsed(data, event) {
    if (this.#approvals.has(data.approval)) this.#open(data, event);
    this.#approvals.set(data.approval, { ended: true });
    this.#request.used = { ...data, inForce: data.policies };
  }

  /** The approval that the request used up, which nothing else can then have. It must cover every policy named. */
  #take(policies, event) {
    const { used } = this.#request;
    this.#request = {};
    check(
      policies.every((name) => used?.policies.some((policy) => policy.name === name)),
      event,
    );
    return used;
  }

  RunGrantMinted(data, event) {
    const { approved, sandboxes } = data;
    const source = this.#mints.get(data.renews ?? data.parent);
    const asker = askerOf(event);
    this.#mints.set(data.grant, { ...data, asker, first: data.renews ? source.first : data.grant });
    check(!approved || data.expires_at <= approved.until, event);
    if (approved && !this.#request.used) {
      const isKept = (sandbox) => source.sandboxes.some((one) => isDeepStrictEqual(one, sandbox));
      check(source && agree(data, source, ["approved", "principal", "node_class"]) && sandboxes.every(isKept), event);
      return check(isDeepStrictEqual(asker, source.asker), event);
    }

    const used = this.#take(
      sandboxes.flatMap(({ approval = [] }) => approval),
      event,
    );
    if (!used) return;
    const { subject, requester, inForce } = used;
    const terms = ["stack", "principal", "node_class", "ttl", "workspace", "isolated", "parent", "renews"];
    check(subject.kind === "mint" && approved?.approval === used.approval && agree(data, subject, terms), event);
    check(data.renews ? data.budget <= subject.budget : data.budget === subject.budget, event);
    check(subject.run === (data.run_generated ? undefined : data.run), event);
    check(isDeepStrictEqual(sorted(sandboxes), sorted(subject.sandboxes)), event);
    check(agree(asker, requester, Object.keys(asker)), event);
    const lastsMs = Date.parse(approved.until) - Date.parse(event.at);
    check(
      inForce.every(({ renew_for = data.ttl }) => lastsMs <= renew_for * 1000),
      event,
    );
  }
  RunGrantNarrowed = this.RunGrantMinted;

  RequestDecided = ({ rules }) => this.#request.policies.push(...(rules?.approval ?? []));

  #used(kind, resources, data, event) {
    const { subject } = this.#take(this.#request.policies, event) ?? {};
    if (!subject) return;
    check(subject.kind === kind && subject.grant === this.#mints.get(data.grant).first, event);
    check(isDeepStrictEqual(listed(resources), listed(subject.resources)), event);
    check(kind !== "network" || agree(data.http ?? data, subject.http, ["origin", "method"]), event);
  }

  SandboxOpened(data, event) {
    const leases = (data.leases ?? []).map(({ sandbox, source }) => ({ sandbox, name: source }));
    this.#used("opening", [...data.released, ...leases], data, event);
  }
  CapabilityCalled = (data, event) => this.#used("call", [{ name: data.name }], data, event);
  NetworkCalled = (data, event) => this.#used("network", [data], data, event);
}

/** Who minted, in the fields of a requester. */
function askerOf({ actor, data: { identity } }) {
  if (identity?.person) return { person: identity.person };
  if (identity) return { issuer_url: identity.issuer_url, claims: identity.claims };
  return actor.kind === "rule" ? { stack: appOf(actor.stack) } : { credential: actor.id };
}
