import { endOfEntry, isSameCaller, pathsIn, resourcesIn } from "./files.js";
import { requesterOf } from "./hands.js";
import { sendsMore } from "./network.js";
import { appOf, demand, ownerOf, unique, wholeSeconds } from "./refusal.js";

/** Past this, a generation rises only by one, so that nobody can use a run's name up. */
export const generationLeapMax = 2 ** 52;

export class RunGrants {
  all = new Map();
  recent = [];
  /** Each run's newest grant, by owning stack and run name. */
  newest = new Map();
  /** Each token's grant, and the credential that fetched it. */
  tokens = new Map();
  recentTokens = [];

  constructor(
    readonly access,
    readonly credentials,
    readonly approvals,
  ) {}

  /** Once anything has taken a grant for expired, it stays so. */
  isLive(grant, now) {
    if (!grant.end && now >= grant.expiresAt) this.end(grant, "expired", now);
    return !grant.end;
  }

  /** Live, with every person and workload in its line still admitted. Once one is found not to be, that stays so. */
  isHeld(grant, now) {
    if (!this.isLive(grant, now)) return false;
    const lapsed = lineOf(grant).findLast((one) => !this.#mayHold(one.caller, one, now));
    if (lapsed) this.end(lapsed, "not_admitted", now);
    return !lapsed;
  }

  #mayHold(caller, grant, now) {
    if (!caller) return true;
    return (
      !this.credentials.isDisabled(caller) && this.access.files.letsHold(caller, termsOf(grant), grant.resources, now)
    );
  }

  fetcherMayHold(token, now) {
    const { grant, fetcher } = this.tokens.get(token);
    return this.#mayHold(this.credentials.all.get(fetcher).caller, grant, now);
  }

  end(grant, cause, now, reason?) {
    if (cause === "revoked" || cause === "not_admitted") grant.revokedAt = now;
    else if (cause !== "expired") grant.closed = { at: now, reason };
    if (!grant.end) this.approvals.grantEnded(grant, now, grant.renewed);
    grant.end ??= cause;
    for (const child of grant.children) if (!child.end) this.end(child, cause, now, reason);
  }

  /** A grant that has expired can still be closed. */
  #close(grant, cause, now, reason) {
    this.isLive(grant, now);
    if (grant.closed || grant.revokedAt) return false;
    this.end(grant, cause, now, reason);
    return true;
  }

  /** A grant is its stack's. A runner has only those that it minted, and a person or workload only its own. */
  #checkOwner(grant, { role, stack = "", credential, caller }) {
    if (isSameCaller(caller, grant.caller)) return;
    demand(!caller || this.access.files.hasRole(caller, "operator"), "forbidden");
    demand(ownerOf(grant.stack) === ownerOf(stack), "not_owner");
    demand(role !== "runner" || grant.credential === credential, "forbidden");
  }

  #found(id) {
    demand(this.all.has(id), "not_found");
    return this.all.get(id);
  }

  #owned(id, context) {
    const grant = this.#found(id);
    this.#checkOwner(grant, context);
    this.isLive(grant, context.now);
    return grant;
  }

  /** Hand-over and renewal need the same app stack. */
  #usable(id, context) {
    const grant = this.#found(id);
    this.#checkOwner(grant, context);
    demand(isSameCaller(context.caller, grant.caller) || appOf(grant.stack) === appOf(context.stack), "not_owner");
    this.approvals.checkRequester(grant, context);
    return grant;
  }

  /** What a mint leaves out comes from the node, within the first of the caller's entries that then admits it. */
  #withDefaults(asked, { caller, now }) {
    const { files } = this.access;
    const within = (entry = {}) => ({
      ...asked,
      ttl: asked.ttl ?? Math.min(600, entry.ttl ?? 600),
      budget: asked.budget ?? Math.min(50, entry.budget ?? 50),
      node_class: asked.node_class ?? entry.node_class ?? "unreviewed",
    });
    const entries =
      (caller && files.principal(asked.principal)?.actors.filter((who) => files.names(who, caller))) || [];
    const reviewedFirst = unique([...entries.filter(({ node_class }) => node_class === "reviewed"), ...entries]);
    return reviewedFirst.map(within).find((terms) => files.admits(caller, terms, now)) ?? within();
  }

  #checkRunner({ principal, allow, node_class }, previous, { credential, now }) {
    const terms = this.credentials.all.get(credential);
    demand(principal === terms.principal && allow.every((name) => terms.allow.includes(name)), "forbidden");
    demand(node_class !== "reviewed" || terms.node_class === "reviewed", "forbidden");
    demand(!previous || previous.end || now >= previous.expiresAt || previous.principal === principal, "forbidden");
  }

  "delegate/mint"(params, context) {
    const stack = context.stack ?? this.access.files.principal(params.principal)?.stack;
    demand(stack, "no_stack");
    return this.#mint(this.#withDefaults({ ...params, stack }, context), context);
  }

  #mint(params, context, renewed?) {
    const { access } = this;
    const { role, credential, caller, now, drawn } = context;
    const { stack, principal, run, allow, ttl, budget, node_class, workspace } = params;
    demand(!access.suspended, "no_tenant");
    const key = `${ownerOf(stack)} ${run}`;
    const previous = this.newest.get(key);
    if (role === "runner") this.#checkRunner(params, previous, context);
    if (caller) {
      demand(access.files.admits(caller, params, now), "forbidden");
      demand(
        !previous || previous.end || now >= previous.expiresAt || isSameCaller(caller, previous.caller),
        "forbidden",
      );
    }

    const declared = access.files.sandboxesOf(stack);
    demand(
      allow.every((name) => declared[name]),
      "no_sandbox",
    );
    const sandboxes = Object.fromEntries(allow.map((name) => [name, declared[name]]));
    const resources = unique(Object.values(sandboxes).flatMap(resourcesIn)).sort();
    demand(!access.managed(stack, principal).disabled, "user_disabled");
    demand(
      resources.every((resource) => access.holding(principal, resource)),
      "exceeds_standing",
    );

    const parent = this.all.get(params.parent);
    if (params.parent !== undefined) this.#checkParent(parent, { run, resources, sandboxes }, context);
    const next = (previous?.generation ?? 0) + 1;
    const { generation = next } = params;
    demand(generation >= next, "stale_generation");
    demand(generation === next || generation <= generationLeapMax, "invalid_arg");
    demand(!parent || budget <= parent.budget - parent.spent, "exceeds_parent");
    const approved = this.approvals.clearMint({ ...params, sandboxes }, { parent, renewed }, context);

    if (renewed) renewed.renewed = true;
    if (previous) this.#close(previous, "superseded", now, "superseded");
    const entryEnds = caller ? access.files.entriesCovering(caller, params, now).map(endOfEntry) : [];
    const until = Math.max(0, ...entryEnds);
    const ends = [now + ttl * 1000, parent?.expiresAt, this.credentials.bounding(credential)?.expiresAt, until];
    const grant = {
      ...{ id: drawn.grant, stack, credential, caller, until, principal, run, generation, workspace, node_class },
      ...{ sandboxes, resources, ttl, budget, spent: 0, parent, children: [], tokens: [], issuedAt: now },
      ...{ approved, requester: requesterOf(context), first: renewed?.first ?? drawn.grant },
      expiresAt: Math.min(...[...ends, approved?.until].filter(Boolean)),
    };
    if (parent) {
      parent.spent += budget;
      parent.children.push(grant);
    }
    this.all.set(grant.id, grant);
    this.newest.set(key, grant);
    this.recent = [...this.recent.slice(-19), grant];
    return view(grant);
  }

  #checkParent(parent, { run, resources, sandboxes }, context) {
    demand(parent, "parent_not_live");
    this.#checkOwner(parent, context);
    this.approvals.checkRequester(parent, context);
    demand(this.isHeld(parent, context.now), "parent_not_live");
    demand(depthOf(parent) < 4, "depth");
    demand(
      resources.every((resource) => parent.resources.includes(resource)),
      "exceeds_parent",
    );
    demand(!sendsMore(sandboxes, parent.sandboxes), "exceeds_parent");
    demand(
      lineOf(parent).every((ancestor) => ancestor.run !== run),
      "invalid_arg",
    );
  }

  /** A mint like any other, on the same terms, of the budget that is left. */
  "delegate/renew"({ id }, context) {
    const grant = this.#usable(id, context);
    demand(this.isHeld(grant, context.now) && grant.spent < grant.budget, "not_live");
    const { run, workspace, parent, budget, spent } = grant;
    return this.#mint(
      { ...termsOf(grant), run, workspace, parent: parent?.id, budget: budget - spent },
      context,
      grant,
    );
  }

  token({ id }, context) {
    const grant = this.#usable(id, context);
    demand(!this.access.suspended, "no_tenant");
    demand(this.isHeld(grant, context.now), "not_live");
    demand(!context.caller || this.access.files.admits(context.caller, termsOf(grant), context.now), "forbidden");
    const token = { id: context.drawn.token_id, grant, fetcher: context.credential };
    this.tokens.set(token.id, token);
    grant.tokens.push(token);
    this.recentTokens = [...this.recentTokens.slice(-9), token];
    return { tokenId: token.id };
  }

  /** A token ends with the credential that fetched it. */
  tokenHasEnded(id, now) {
    const { fetcher } = this.tokens.get(id);
    return this.credentials.bounding(fetcher) && this.credentials.endOf(fetcher, { now });
  }

  "delegate/get"({ id }, context) {
    const audits = context.credential && this.credentials.rolesOf(context.credential).includes("auditor");
    const grant = audits ? this.#found(id) : this.#owned(id, context);
    this.isHeld(grant, context.now);
    return view(grant);
  }

  "delegate/close"({ id, reason = "done" }, context) {
    const grant = this.#owned(id, context);
    const closed = this.#close(grant, "closed", context.now, reason);
    return { ...view(grant), closed };
  }

  "delegate/revoke"({ id }, context) {
    const grant = this.#owned(id, context);
    const revoked = !grant.revokedAt;
    if (revoked) this.end(grant, "revoked", context.now);
    return { ...view(grant), revoked };
  }

  /** Revokes what a credential minted or holds a token for, an admin's too. */
  "delegate/contain"({ credential }, { now }) {
    const suspect = (grant) =>
      grant.credential === credential || grant.tokens.some(({ fetcher }) => fetcher === credential);
    const found = [...this.all.values()].filter((grant) => !grant.end && suspect(grant));
    for (const grant of found) this.end(grant, "revoked", now);
    const listed = (items) =>
      items
        .map(({ id }) => id)
        .sort()
        .join();
    return { count: found.length, items: (items = []) => listed(items) === listed(found) };
  }

  endMintedBy(credential, now) {
    for (const grant of this.all.values()) {
      if (grant.credential === credential && !grant.end) this.end(grant, "revoked", now);
    }
  }
}

/** A grant, then its ancestors. */
const lineOf = (grant) => (grant ? [grant, ...lineOf(grant.parent)] : []);
export const depthOf = (grant) => lineOf(grant).length - 1;

function termsOf({ stack, principal, sandboxes, ttl, budget, node_class }) {
  return { stack, principal, allow: Object.keys(sandboxes), ttl, budget, node_class };
}

function view(grant) {
  const { id, principal, run, generation, workspace, node_class, budget, spent } = grant;
  const variables = Object.entries(grant.sandboxes).map(([name, { env = {} }]) => [name, Object.keys(env).sort()]);
  const paths = Object.entries(grant.sandboxes)
    .map(([name, sandbox]) => [name, pathsIn(sandbox)])
    .filter(([, own]) => own.length > 0);
  return {
    files: paths.length > 0 ? Object.fromEntries(paths) : undefined,
    ...{ id, principal, run, generation, workspace, node_class, allow: grant.resources },
    ...{ sandboxes: Object.fromEntries(variables), budget: { calls: budget }, spent: { calls: spent } },
    ...{ parent: grant.parent?.id, depth: depthOf(grant), minted_by: ownerOf(grant.stack) },
    ...{ issued_at: wholeSeconds(grant.issuedAt), expires_at: wholeSeconds(grant.expiresAt) },
    ...{ closed_at: wholeSeconds(grant.closed?.at), close_reason: grant.closed?.reason },
    ...{ revoked_at: wholeSeconds(grant.revokedAt), live: !grant.end, exhausted: spent >= budget },
    ...{ approval: grant.approved?.approval, approved_until: wholeSeconds(grant.approved?.until) },
    ...{ person: grant.caller?.person, revoke_reason: grant.end === "not_admitted" ? grant.end : undefined },
  };
}
