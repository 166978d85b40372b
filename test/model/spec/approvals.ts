import { ApprovalEvidence } from "./approval-evidence.js";
import { Hands, requesterOf } from "./hands.js";
import { appOf, demand, Refusal, unique, wholeSeconds } from "./refusal.js";

const pendingMax = 20;
const shownBytesMax = 64 * 1024;
const defaults = { count: 1, decide_within: 3600, use_within: 900, break_glass: [], personal_credentials: false };
const shortestMs = (policies, key, otherwise?) => 1000 * Math.min(...policies.map((one) => one[key] ?? otherwise));
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Requests that wait for people, and the votes on them. */
export class Approvals {
  all = new Map();
  /** Those that have not ended, by all that each is bound to. */
  open = new Map();
  /** The rarer turns that the last command took, for the simulator to count. */
  turns = [];

  constructor(
    readonly access,
    readonly credentials,
    readonly people,
    retention,
  ) {
    this.hands = new Hands(access, credentials);
    this.evidence = new ApprovalEvidence(retention);
  }

  policy(name) {
    const declared = this.access.files.tenant.approvals?.[name];
    return declared && { ...defaults, ...declared, name };
  }

  #policies(names) {
    return unique(names)
      .sort()
      .map((name) => this.policy(name));
  }

  /** As the files have them now. One that is gone names nobody, and none takes fewer votes than it did at first. */
  policiesOf({ policies }) {
    return policies.map((first) => {
      const current = this.policy(first.name) ?? { ...first, by: [] };
      return { ...current, count: Math.max(first.count, current.count) };
    });
  }

  #names(people, caller) {
    return !!caller && people.some((who) => this.access.files.names(who, caller));
  }

  takes({ by, personal_credentials }, caller) {
    return this.#names(by, caller) && (personal_credentials || !!caller.issuer);
  }

  isBarred({ barred, requester }, person) {
    return barred.includes(person) || this.hands.personBehind(requester.caller) === person;
  }

  #counted(approval, policy) {
    return [...approval.votes.values()]
      .filter((voter) => this.takes(policy, voter) && !this.credentials.isDisabled(voter))
      .map(({ person }) => person)
      .filter((person) => !this.isBarred(approval, person));
  }

  approversOf(approval) {
    return unique(this.policiesOf(approval).flatMap((policy) => this.#counted(approval, policy))).sort();
  }

  #hasItsVotes(approval) {
    return this.policiesOf(approval).every((policy) => this.#counted(approval, policy).length >= policy.count);
  }

  stateOf(approval, now) {
    if (approval.end || now >= approval.deadline) return approval.end ?? "expired";
    return approval.granted && this.#hasItsVotes(approval) ? "approved" : "pending";
  }

  #end(approval, end, now) {
    if (approval.end) return;
    approval.end = end;
    this.open.delete(approval.key);
    this.evidence.release(approval, now);
  }

  /** Its renewal and children can no longer be had, and nor can its uses unless a renewal carries them on. */
  grantEnded(grant, now, renewed) {
    for (const approval of this.open.values()) {
      if (approval.source !== grant && (renewed || approval.first !== grant.first)) continue;
      this.#end(approval, "cancelled", now);
      this.turns.push("cancelled with-grant");
    }
  }

  /** Once an answer has taken it for expired, it stays so. */
  #isOpen(approval, now) {
    if (now >= approval.deadline) this.#end(approval, "expired", now);
    return !approval.end;
  }

  /** Answers false for an expiry that came too early, or after another end. */
  notice(event) {
    this.evidence.notice(event);
    if (event.type !== "ApprovalExpired") return true;
    const approval = this.all.get(event.data.approval);
    if (!approval.end) this.turns.push(approval.granted ? "expired unused" : "expired undecided");
    return !this.#isOpen(approval, Date.parse(event.at)) && approval.end === "expired";
  }

  /** Uses the request's approval up, or else says why it does not go ahead. */
  #ask(request, { now, drawn }) {
    const { key, policies, requester, unlinked } = request;
    if (unlinked) this.turns.push("starter unlinked");
    if (unlinked) return { reason: "unlinked_starter" };
    const asked = this.open.get(key);
    const state = asked && this.stateOf(asked, now);
    if (state === "approved") {
      asked.usedWith = this.approversOf(asked);
      this.#end(asked, "used", now);
      this.turns.push(`used ${request.kind}`, `used by ${requester.kind}`);
      if (policies.length > 1) this.turns.push("used under-several");
      return { approval: asked.id };
    }
    if (state === "pending") {
      this.turns.push(asked.granted ? "joined lapsed" : "joined pending");
      return { reason: "approval_required", approval: asked.id };
    }
    const isPending = (one) => one.requester.id === requester.id && this.stateOf(one, now) === "pending";
    if ([...this.open.values()].filter(isPending).length >= pendingMax) return { reason: "too_many_approvals" };

    if (asked) this.#end(asked, "expired", now);
    const deadline = now + shortestMs(policies, "decide_within");
    const approval = { ...request, id: drawn.approval, digest: drawn.digest, deadline, votes: new Map() };
    this.all.set(approval.id, approval);
    this.open.set(key, approval);
    return { reason: "approval_required", approval: approval.id };
  }

  /** For a mint that passes every other check. It answers the approval that the grant stands on, and its end. */
  clearMint(terms, { parent, renewed }, context) {
    const { stack, principal, node_class, ttl, workspace, sandboxes } = terms;
    const policies = this.#policies(Object.values(sandboxes).flatMap(({ approval = [] }) => approval));
    if (policies.length === 0) return undefined;
    const source = renewed ?? parent;
    if (source?.approved) {
      const keeps =
        isSame([appOf(stack), principal, node_class], [appOf(source.stack), source.principal, source.node_class]) &&
        Object.entries(sandboxes).every(([name, contents]) => isSame(contents, source.sandboxes[name]));
      this.turns.push(`${renewed ? "renewal" : "child"} ${keeps ? "carried" : "changed"}`);
      if (keeps) return source.approved;
    }

    const requester = requesterOf(context);
    const { barred, unlinked } = this.hands.behind(context.credential, source);
    const key = JSON.stringify([
      ...[requester.exactly, policies.map(({ name }) => name), Object.entries(sandboxes).sort(byName)],
      ...[stack, principal, node_class, ttl, renewed?.budget ?? terms.budget, workspace, parent?.id, renewed?.id],
      terms.run_generated ? undefined : terms.run,
      shortestMs(policies, "renew_for", ttl),
      // Or whoever voted could issue a credential to the requester, and use the approval with it.
      barred.filter((person) => person !== this.hands.personBehind(context.caller)),
    ]);
    const until = context.now + shortestMs(policies, "renew_for", ttl);
    const request = { kind: "mint", key, source, policies, requester, barred, unlinked };
    if (terms.break_glass) return { approval: this.#breakGlass(request, context), until };
    const { reason, approval } = this.#ask(request, context);
    if (reason) throw new Refusal({ error: mintErrors[reason] ?? reason, approval });
    return { approval, until };
  }

  /** It takes the place of an open approval of the same request. */
  #breakGlass(request, { caller, now, drawn }) {
    const mayBreak = request.policies.every(({ break_glass }) => this.#names(break_glass, caller));
    this.turns.push(mayBreak ? "glass broken" : "glass refused");
    demand(mayBreak, "forbidden");
    const asked = this.open.get(request.key);
    const fresh = { ...request, id: drawn.approval, digest: drawn.digest, barred: [], votes: new Map() };
    const approval = asked && this.#isOpen(asked, now) ? asked : fresh;
    if (approval === asked) this.turns.push("glass instead");
    approval.usedWith = [];
    this.#end(approval, "used", now);
    this.all.set(approval.id, approval);
    return approval.id;
  }

  /** For a use that the rules allow under these policies. It answers the refusal, if there is one. */
  clearUse(names, { kind, grant, fetcher, asked, shown }, context) {
    if (names.length === 0) return undefined;
    if (JSON.stringify(shown ?? "").length > shownBytesMax) return { status: "denied", reason: "too_large_to_show" };
    const policies = this.#policies(names);
    const { requester, first } = grant;
    const { barred, unlinked } = this.hands.behind(fetcher, grant);
    const key = JSON.stringify([requester.exactly, unique(names).sort(), first, barred, kind, asked, shown]);
    const { reason, approval } = this.#ask({ kind, key, first, policies, requester, barred, unlinked }, context);
    if (!reason && first !== grant.id) this.turns.push("used after-renewal");
    return reason && { status: "denied", reason, approval };
  }

  holdsUseOf(grant) {
    return [...this.open.values()].some(({ first }) => first === grant.first);
  }

  /** Who may fetch a grant's token, renew it or narrow it. */
  checkRequester(grant, context) {
    const isOthers = grant.approved && requesterOf(context).id !== grant.requester.id;
    if (isOthers) this.turns.push("grant withheld");
    demand(!isOthers, "forbidden");
  }

  #refuseVoteIf(condition, turn, error) {
    if (condition) this.turns.push(`vote ${turn}`);
    demand(!condition, error);
  }

  #votedOn({ id, digest }, { caller, now }) {
    this.#refuseVoteIf(!caller?.person, "impersonal", "forbidden");
    const approval = this.all.get(id);
    demand(approval, "not_found");
    const { requester } = approval;
    const hand =
      requester.caller?.person === caller.person ? "own" : requester.kind === "workload" ? "starter" : "issuer";
    this.#refuseVoteIf(this.isBarred(approval, caller.person), hand, "forbidden");
    const policies = this.policiesOf(approval);
    this.#refuseVoteIf(!policies.some(({ by }) => this.#names(by, caller)), "unnamed", "forbidden");
    this.#refuseVoteIf(!policies.some((policy) => this.takes(policy, caller)), "personal", "forbidden");
    this.#refuseVoteIf(digest && digest !== approval.digest, "misdirected", "conflict");
    this.#refuseVoteIf(!this.#isOpen(approval, now), "late", "not_live");
    return approval;
  }

  "approval/approve"(params, context) {
    const { caller, now } = context;
    const approval = this.#votedOn(params, context);
    const wasPending = this.stateOf(approval, now) === "pending";
    // Votes that never all counted at one vote's moment need one of them to be given again.
    const confirms = wasPending && this.#hasItsVotes(approval);
    this.#refuseVoteIf(!confirms && this.approversOf(approval).includes(caller.person), "repeated", "conflict");
    approval.votes.set(caller.person, caller);
    if (wasPending && this.#hasItsVotes(approval)) {
      const deadline = now + shortestMs(this.policiesOf(approval), "use_within");
      Object.assign(approval, { granted: true, deadline });
    }
    return this.#view(approval, now);
  }

  "approval/deny"(params, context) {
    const approval = this.#votedOn(params, context);
    this.#end(approval, "denied", context.now);
    return this.#view(approval, context.now);
  }

  #hasStanding(approval, roles, context) {
    const holdsRole = this.credentials.rolesOf(context.credential).some((role) => roles.includes(role));
    return holdsRole || requesterOf(context).id === approval.requester.id;
  }

  #visible(id, context) {
    const approval = this.all.get(id);
    demand(approval, "not_found");
    const mayVote = this.policiesOf(approval).some(({ by }) => this.#names(by, context.caller));
    demand(mayVote || this.#hasStanding(approval, ["admin", "operator", "auditor"], context), "not_found");
    return approval;
  }

  "approval/cancel"({ id }, context) {
    const approval = this.#visible(id, context);
    demand(this.#hasStanding(approval, ["admin", "operator"], context), "forbidden");
    demand(this.#isOpen(approval, context.now) || approval.end === "cancelled", "not_live");
    this.#end(approval, "cancelled", context.now);
    return this.#view(approval, context.now);
  }

  "approval/show"({ id }, context) {
    const approval = this.#visible(id, context);
    this.#isOpen(approval, context.now);
    return this.#view(approval, context.now);
  }

  "person/link"({ person, issuer, value }) {
    const { handle } = this.people.found(person);
    const declared = this.access.files.tenant.issuers[issuer];
    demand(declared && !declared.people, "not_found");
    return { handle, changed: this.hands.link(issuer, value, handle) };
  }

  #view(approval, now) {
    const { id, kind, end, deadline, usedWith } = approval;
    const approvers = usedWith ?? this.approversOf(approval);
    return {
      id,
      kind,
      state: this.stateOf(approval, now),
      approvers,
      expires_at: end ? undefined : wholeSeconds(deadline),
    };
  }
}

const mintErrors = { unlinked_starter: "forbidden", too_many_approvals: "too_many" };
const byName = ([one], [other]) => one.localeCompare(other);
