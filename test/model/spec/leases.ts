/** The stand-in kinds of source. Only the first has a manager, and credentials that can be recalled. */
export const [databaseKind, tokenKind] = ["stand_in_database", "stand_in_token"];

/**
 * The credentials that were made for run grants. The product chooses when it makes and destroys one, and the model
 * says whether it may. A lease ends when the last grant of its chain of renewals does.
 */
export class Leases {
  all = new Map();
  /** Those whose end no source has confirmed. */
  open = new Set();

  constructor(
    readonly access,
    readonly grants,
  ) {}

  hasEnded(lease) {
    return !!(lease.grant.end || lease.abandoned || lease.managerRevoked || !this.open.has(lease));
  }

  /** The grant's one lease of this source, made or being made. */
  of(grant, source) {
    return [...this.open].find((lease) => lease.grant === grant && lease.source === source && !this.hasEnded(lease));
  }

  /** In base64. */
  handOver(grant, source) {
    const lease = this.of(grant, source);
    if (!lease?.issued) return "nothing, since the grant has no such lease";
    lease.handedOver = true;
    return btoa(lease.value);
  }

  /** What a command that succeeded does to leases, beyond the ends of grants. */
  follow(op, params, { stack, drawn }) {
    if (op === "delegate/renew") this.#carry(this.grants.all.get(params.id), this.grants.all.get(drawn.grant));
    if (op !== "secret/revoke") return;
    for (const lease of this.all.values())
      lease.managerRevoked ||= lease.manager?.name === params.name && lease.manager.stack === stack;
  }

  #carry(renewed, grant) {
    for (const lease of this.open) {
      if (lease.grant !== renewed || !lease.recallable || !grant.resources.includes(`lease:${lease.source}`)) continue;
      lease.grant = grant;
      lease.expiries.push(grant.expiresAt);
    }
  }

  /** It answers false for what the product should not have done. */
  notice({ type, at, data }) {
    if (type === "LeaseRequested") return this.#requested(data, Date.parse(at));
    const lease = this.all.get(data.lease);
    const ended = this.hasEnded(lease);
    if (type === "LeaseIssued") {
      lease.issued = true;
      return !ended;
    }
    if (type === "LeaseExtended") return !ended && lease.expiries.includes(Date.parse(data.expires_at));
    if (type === "LeaseAbandoned") lease.abandoned = data.cause;
    if (type === "LeaseRevoked" || !data.may_exist) this.open.delete(lease);
    if (type === "LeaseAbandoned") return !lease.handedOver;
    return lease.recallable ? ended && data.how === "destroyed" : data.how === "expired";
  }

  #requested({ lease: id, name, grant: grantId, source: sourceName, server: recorded }, now) {
    const { access } = this;
    const grant = this.grants.all.get(grantId);
    const source = access.files.sourceOf(grant.stack, sourceName);
    if (!source || !this.#mayRequest(grant, sourceName, source, now)) return false;
    const manager = source.manager && access.secretFor(grant.stack, source.manager);
    const server = manager && atob(manager.value).split(" ")[0];
    const lease = {
      ...{ id, name, grant, source: sourceName, recallable: source.kind === databaseKind, server },
      manager: manager && { name: manager.name, stack: manager.stack },
      value: `${name} in ${source.group} at ${server ?? "no server"}`,
      expiries: [grant.expiresAt],
    };
    this.all.set(id, lease);
    this.open.add(lease);
    return recorded === server;
  }

  /** Nothing is made for an opening that would be refused. With rules, only the opening itself can tell. */
  #mayRequest(grant, name, source, now) {
    const { access } = this;
    const resource = `lease:${name}`;
    const proposed = access.holding(grant.principal, resource) && pulls(source, grant) && grant.spent < grant.budget;
    const live = !grant.end && now < grant.expiresAt && !access.suspended;
    return live && grant.resources.includes(resource) && !this.of(grant, name) && (proposed || access.rules.length > 0);
  }
}

export const pulls = ({ pull }, { node_class }) => pull === "any" || (pull === "reviewed" && node_class === "reviewed");
