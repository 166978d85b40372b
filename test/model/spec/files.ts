import { appOf, unique } from "./refusal.js";

export const tenantStack = "_sys/tenant";
const dayMs = 86_400_000;

export const resourceOf = (kind, name, verb?) => (kind === "capability" ? name : `${verb ?? kind}:${name}`);

/** What a variable or file of a sandbox names: `lease:NAME`, or a secret's bare name. */
export const namedBy = (slot) =>
  slot.startsWith("lease:") ? { kind: "lease", name: slot.slice(6) } : { kind: "secret", name: slot };

export const pathsIn = ({ files = {}, dotenv }) => [...Object.keys(files).sort(), ...(dotenv ? [dotenv] : [])];

export function resourcesIn({ env = {}, files = {}, capabilities = [], network = {} }) {
  const used = Object.values(network).map(({ secret }) => `use:${secret}`);
  const slots = [...Object.values(env), ...Object.values(files)].map(namedBy);
  return slots.map(({ kind, name }) => resourceOf(kind, name)).concat(used, capabilities);
}

/** When an entry stops holding. A date holds for the whole of that day. */
export function endOfEntry({ until }) {
  if (until === undefined) return Number.POSITIVE_INFINITY;
  return until.includes("T") ? Date.parse(until) : Date.parse(`${until}T00:00:00Z`) + dayMs;
}

export const isSameCaller = (one, other) => !!one && !!other && (one.person ?? one.job) === (other.person ?? other.job);

function sandboxesIn(files) {
  const sandboxes = Object.entries(files).flatMap(([path, text]) => {
    const name = /^SANDBOXES\/(.+)\.yaml$/.exec(path)?.[1];
    return name ? [[name, JSON.parse(text.replaceAll("secret:", ""))]] : [];
  });
  return Object.fromEntries(sandboxes);
}

function sourceIn(text) {
  if (text === undefined) return undefined;
  const { pull = "none", ...kinds } = JSON.parse(text.replace("secret:", ""));
  const [[kind, settings]] = Object.entries(kinds);
  return { kind, pull, ...settings };
}

/** A caller as the files judge it, from the fields of a sign-in or a personal credential. */
export function callerOf({ person, issuer, issuer_url, claims = [], idp_groups = [] }) {
  return { person, issuer, url: issuer_url, claims, idp_groups, job: JSON.stringify([issuer_url, claims]) };
}

/** What one set of stacks says about access. The simulator writes its YAML as JSON, so this needs no parser. */
export class Files {
  #sandboxes = new Map();
  #access = new Map();
  #managers;

  /** `stacks` has the text of each file, by stack and path. */
  constructor(readonly stacks = {}) {
    const tenant = JSON.parse(stacks[tenantStack]?.["TENANT.yaml"] ?? "{}");
    this.tenant = { issuers: {}, groups: {}, roles: {}, pull: {}, ...tenant };
    for (const [stack, files] of Object.entries(stacks)) {
      this.#sandboxes.set(stack, sandboxesIn(files));
      this.#access.set(stack, { principals: {}, editors: [], ...JSON.parse(files["ACCESS.yaml"] ?? "{}") });
    }
    this.principals = [...this.#access].flatMap(([stack, { principals }]) =>
      Object.entries(principals).map(([name, declared]) => ({ name, stack, actors: [], ...declared })),
    );
  }

  sandboxesOf(stack) {
    return this.#sandboxes.get(appOf(stack)) ?? {};
  }

  sourceOf(stack, name) {
    return sourceIn(this.stacks[appOf(stack)]?.[`SOURCES/${name}.yaml`]);
  }

  /** The names of the secrets that any source has as its manager. */
  get managers() {
    this.#managers ??= Object.values(this.stacks)
      .flatMap(Object.entries)
      .flatMap(([path, text]) => (path.startsWith("SOURCES/") && sourceIn(text).manager) || []);
    return this.#managers;
  }

  principal(name) {
    return this.principals.find((principal) => principal.name === name);
  }

  /** What these sandboxes of a declared principal name. */
  needs(principal, names = principal?.sandboxes ?? []) {
    return unique(names.flatMap((name) => resourcesIn(this.sandboxesOf(principal.stack)[name] ?? {})));
  }

  /** `stack` is undefined for the tenant's own secrets. */
  pullOf(stack, name) {
    const pull = stack ? this.#access.get(appOf(stack))?.pull : this.tenant.pull;
    return typeof pull === "string" ? pull : pull?.[name];
  }

  /** Each place where a file names a person, a group or a workload. */
  get everyoneNamed() {
    const editors = [...this.#access.values()].flatMap(({ editors }) => editors);
    return [...Object.values(this.tenant.roles).flat(), ...this.principals.flatMap(({ actors }) => actors), ...editors];
  }

  trusts({ issuer, url }) {
    return issuer === undefined || this.tenant.issuers[issuer]?.url === url;
  }

  names({ person, group, workload }, caller) {
    if (!this.trusts(caller)) return false;
    if (person) return caller.person === person;
    if (group) {
      const { members = [], issuer, idp_group } = this.tenant.groups[group];
      return members.includes(caller.person) || (issuer === caller.issuer && caller.idp_groups.includes(idp_group));
    }
    const has = (claim, pattern) =>
      caller.claims.some(({ name, value }) => name === claim && RegExp(`^${pattern.replace("*", ".*")}$`).test(value));
    const met = Object.entries(workload.claims).every(([claim, any]) => [any].flat().some((one) => has(claim, one)));
    return workload.issuer === caller.issuer && met;
  }

  hasRole(caller, role) {
    return !!caller && (this.tenant.roles[role] ?? []).some((who) => this.names(who, caller));
  }

  edits(caller, stack) {
    return !!stack && !!this.#access.get(appOf(stack))?.editors.some((who) => this.names(who, caller));
  }

  /** The caller's entries that have not run out, each with the sandboxes that it gives. */
  entriesOf(caller, principal, now) {
    return (principal?.actors ?? [])
      .filter((entry) => this.names(entry, caller) && now < endOfEntry(entry))
      .map((entry) => ({ sandboxes: principal.sandboxes, ...entry }));
  }

  /** Those of them that, each by itself, cover all of a run grant's terms. */
  entriesCovering(caller, { stack, principal: name, allow, ttl, budget, node_class }, now) {
    const principal = this.principal(name);
    if (principal?.stack !== appOf(stack)) return [];
    return this.entriesOf(caller, principal, now).filter(
      (entry) =>
        allow.every((sandbox) => entry.sandboxes.includes(sandbox)) &&
        !(ttl > entry.ttl) &&
        !(budget > entry.budget) &&
        (node_class === "unreviewed" || entry.node_class === "reviewed"),
    );
  }

  admits(caller, terms, now) {
    return this.hasRole(caller, "operator") || this.entriesCovering(caller, terms, now).length > 0;
  }

  /** Whether the caller may have a run grant that names these resources. Those that its principal lost are of no use. */
  letsHold(caller, terms, resources, now) {
    if (this.hasRole(caller, "operator")) return true;
    const principal = this.principal(terms.principal);
    const entries = this.entriesCovering(caller, terms, now);
    const given = entries.flatMap(({ sandboxes }) => this.needs(principal, sandboxes));
    return entries.length > 0 && resources.every((one) => given.includes(one) || !this.needs(principal).includes(one));
  }
}
