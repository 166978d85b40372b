import { Files, resourceOf } from "./files.js";
import { appOf, demand, ownerOf } from "./refusal.js";

/** What is set up before any work runs: principals, standing grants, secrets, stacks and the tenant's status. */
export class Access {
  principals = new Map();
  /** The newest standing grant of each resource, by principal. */
  #standing = new Map();
  secrets = new Map();
  files = new Files();
  rules = [];
  capabilities = [];
  /** Each suspension and resumption, with its position. */
  #statuses = [];

  get suspended() {
    return this.suspendedAt(Number.POSITIVE_INFINITY);
  }

  /** After the first `size` events. */
  suspendedAt(size) {
    return this.#statuses.findLast(({ position }) => position < size)?.suspended ?? false;
  }

  managed(stack, name) {
    const principal = this.principals.get(name);
    demand(principal, "not_found");
    demand(principal.owner === ownerOf(stack), "not_owner");
    return principal;
  }

  /** `resource` is `secret:NAME`, `use:NAME`, or a capability's name. */
  holding(principal, resource) {
    const row = this.#rowsOf(principal)[resource];
    return row?.revoked ? undefined : row;
  }

  #rowsOf(principal) {
    return this.#standing.get(principal) ?? this.#standing.set(principal, {}).get(principal);
  }

  /** `ids` are those that the product drew, by principal and resource. */
  holdExactly(principal, owner, resources, ids) {
    if (!this.principals.has(principal)) this.principals.set(principal, { owner, disabled: false });
    const rows = this.#rowsOf(principal);
    for (const [resource, row] of Object.entries(rows)) row.revoked ||= !resources.includes(resource);
    for (const resource of resources.filter((one) => !this.holding(principal, one))) {
      rows[resource] = { id: ids.get(`${principal} ${resource}`), revoked: false };
    }
  }

  ownSecret(stack, name) {
    return stack && this.secrets.get(secretKey(stack, name));
  }

  secretFor(stack, name) {
    const own = this.ownSecret(stack, name);
    const secret = own && !own.fallsBack ? own : this.secrets.get(secretKey(undefined, name));
    return secret?.value ? secret : undefined;
  }

  "principal/create"({ principal }, { stack }) {
    const created = !this.principals.has(principal);
    if (created) this.principals.set(principal, { owner: ownerOf(stack), disabled: false });
    return { principal, created, created_by: this.managed(stack, principal).owner };
  }

  "principal/disable"({ principal, disabled }, { stack }) {
    this.managed(stack, principal).disabled = disabled;
    return { status: disabled ? "disabled" : "active" };
  }

  "grant/put"({ principal, kind, name, verbs }, { stack, drawn }) {
    demand(!this.managed(stack, principal).disabled, "user_disabled");
    const resource = resourceOf(kind, name, verbs?.[0]);
    const held = this.holding(principal, resource);
    if (!held) this.#rowsOf(principal)[resource] = { id: drawn.grant, revoked: false };
    return { id: held?.id ?? drawn.grant, created: !held, created_by: ownerOf(stack) };
  }

  /** A name stands for every verb. */
  "grant/revoke"({ principal, kind, name }, { stack }) {
    demand(this.principals.has(principal), "not_found");
    const rows = [undefined, "use"].flatMap((verb) => this.#rowsOf(principal)[resourceOf(kind, name, verb)] ?? []);
    demand(rows.length > 0, "not_found");
    this.managed(stack, principal);
    const live = rows.filter(({ revoked }) => !revoked);
    for (const row of live) row.revoked = true;
    return { id: new Set((live.length > 0 ? live : rows).map(({ id }) => id)), revoked: live.length > 0 };
  }

  /** A new name starts with its declared policy, and one that was revoked with none. */
  "secret/set"({ name, value_base64 }, { stack, caller }) {
    if (caller && !this.files.hasRole(caller, "operator")) {
      demand(this.files.edits(caller, stack) && !this.secretFor(undefined, name), "forbidden");
      demand(!this.suspended, "no_tenant");
    }
    const key = secretKey(stack, name);
    const before = this.secrets.get(key);
    const pull = before ? before.value && before.pull : this.files.pullOf(stack, name);
    const row = { version: (before?.version ?? 0) + 1, pull: pull ?? "none" };
    this.secrets.set(key, { ...row, name, stack: stack && appOf(stack), value: value_base64 });
    return row;
  }

  "secret/policy"({ name, pull }, { stack }) {
    const secret = this.secrets.get(secretKey(stack, name));
    demand(secret?.value, "not_found");
    secret.pull = pull;
    return { version: secret.version, pull };
  }

  /** A stack gets the tenant's secret in place of its revoked one only once an admin asks, then or later. */
  "secret/revoke"({ name, fall_back = false }, { stack }) {
    demand(stack || !fall_back, "invalid_arg");
    const secret = this.secrets.get(secretKey(stack, name));
    demand(secret?.value || (secret && fall_back && !secret.fallsBack), "not_found");
    Object.assign(secret, { value: undefined, fallsBack: fall_back });
    return { version: secret.version };
  }

  "tenant/suspend"(_params, { position }) {
    return this.#setStatus(true, position);
  }

  "tenant/resume"(_params, { position }) {
    return this.#setStatus(false, position);
  }

  #setStatus(suspended, position) {
    const changed = suspended !== this.suspended;
    if (changed) this.#statuses.push({ suspended, position });
    return { changed };
  }
}

const secretKey = (stack, name) => `${stack ? appOf(stack) : "tenant"} ${name}`;
