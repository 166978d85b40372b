import { appOf, demand, ownerOf, unique, wholeSeconds } from "./refusal.js";

export class RunGrants {
  all = new Map();
  recent = [];
  /** Each run's newest grant, by owning stack and run name. */
  newest = new Map();
  /** Whether each stack credential still works. */
  credentials = new Map();

  constructor(readonly access) {}

  /** Once anything has taken a grant for expired, it stays so. */
  isLive(grant, now) {
    if (!grant.end && now >= grant.expiresAt) this.end(grant, "expired", now);
    return !grant.end;
  }

  end(grant, cause, now, reason?) {
    if (cause === "revoked") grant.revokedAt = now;
    else if (cause !== "expired") grant.closed = { at: now, reason };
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

  owned(stack, id, now) {
    const grant = this.all.get(id);
    demand(grant, "not_found");
    demand(ownerOf(grant.stack) === ownerOf(stack), "not_owner");
    this.isLive(grant, now);
    return grant;
  }

  "delegate/mint"(params, { stack, credential, now, drawn }) {
    const { access } = this;
    const { principal, run, allow, ttl = 600, budget = 50, node_class = "unreviewed", workspace } = params;
    demand(!access.suspended, "no_tenant");

    const declared = access.sandboxes.get(appOf(stack)) ?? {};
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
    if (params.parent !== undefined) this.#checkParent(parent, { stack, run, resources, now });
    const key = `${ownerOf(stack)} ${run}`;
    const previous = this.newest.get(key);
    const { generation = (previous?.generation ?? 0) + 1 } = params;
    demand(generation > (previous?.generation ?? 0), "stale_generation");
    demand(!parent || budget <= parent.budget - parent.spent, "exceeds_parent");

    if (previous) this.#close(previous, "superseded", now, "superseded");
    const grant = {
      ...{ id: drawn.grant, stack, credential, principal, run, generation, workspace, node_class },
      ...{ sandboxes, resources, budget, spent: 0, parent, children: [], issuedAt: now },
      expiresAt: Math.min(now + ttl * 1000, parent?.expiresAt ?? Number.POSITIVE_INFINITY),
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

  #checkParent(parent, { stack, run, resources, now }) {
    demand(parent, "parent_not_live");
    demand(ownerOf(parent.stack) === ownerOf(stack), "not_owner");
    demand(this.isLive(parent, now), "parent_not_live");
    demand(depthOf(parent) < 4, "depth");
    demand(
      resources.every((resource) => parent.resources.includes(resource)),
      "exceeds_parent",
    );
    demand(
      lineOf(parent).every((ancestor) => ancestor.run !== run),
      "invalid_arg",
    );
  }

  "delegate/get"({ id }, { stack, now }) {
    return view(this.owned(stack, id, now));
  }

  "delegate/close"({ id, reason = "done" }, { stack, now }) {
    const grant = this.owned(stack, id, now);
    const closed = this.#close(grant, "closed", now, reason);
    return { ...view(grant), closed };
  }

  "delegate/revoke"({ id }, { stack, now }) {
    const grant = this.owned(stack, id, now);
    const revoked = !grant.revokedAt;
    if (revoked) this.end(grant, "revoked", now);
    return { ...view(grant), revoked };
  }

  "token/create"({ stack }, { drawn }) {
    this.credentials.set(drawn.credential, { stack, live: true });
    return { id: drawn.credential, live: true };
  }

  "token/revoke"({ id }, { now }) {
    const credential = this.credentials.get(id);
    const revoked = credential.live;
    credential.live = false;
    for (const grant of this.all.values()) if (grant.credential === id && !grant.end) this.end(grant, "revoked", now);
    return { revoked, live: false };
  }
}

/** A grant, then its ancestors. */
const lineOf = (grant) => (grant ? [grant, ...lineOf(grant.parent)] : []);
export const depthOf = (grant) => lineOf(grant).length - 1;

export function resourcesIn({ env = {}, capabilities = [] }) {
  return [...Object.values(env).map((name) => `secret:${name}`), ...capabilities];
}

function view(grant) {
  const { id, principal, run, generation, workspace, node_class, budget, spent } = grant;
  const variables = Object.entries(grant.sandboxes).map(([name, { env = {} }]) => [name, Object.keys(env).sort()]);
  return {
    ...{ id, principal, run, generation, workspace, node_class, allow: grant.resources },
    ...{ sandboxes: Object.fromEntries(variables), budget: { calls: budget }, spent: { calls: spent } },
    ...{ parent: grant.parent?.id, depth: depthOf(grant), minted_by: ownerOf(grant.stack) },
    ...{ issued_at: wholeSeconds(grant.issuedAt), expires_at: wholeSeconds(grant.expiresAt) },
    ...{ closed_at: wholeSeconds(grant.closed?.at), close_reason: grant.closed?.reason },
    ...{ revoked_at: wholeSeconds(grant.revokedAt), live: !grant.end, exhausted: spent >= budget },
  };
}
