import type { ApprovalPolicy } from "../../events/approvals.js";
import type { FeedSettings } from "../../events/feeds.js";
import { scopeOf, tenantScope } from "../../events/fields.js";
import type { Claim, Identity } from "../../events/identity/people.js";
import { appStack, type PullPolicy, tenantStackName } from "../../events/names.js";
import { accessPath, tenantPath } from "../layout.js";
import type { AccessFile, ActorEntry } from "./access-file.js";
import type { Retention } from "./retention.js";
import type { Who, Workload } from "./shapes.js";
import { type DeclaredRole, declaredRoles, type Group, type Issuer, type TenantFile } from "./tenant-file.js";
import type { DeclaredWitness } from "./witnesses.js";

/** What a compiled stack declares about access. */
export interface DeclaringStack {
  readonly name: string;
  readonly access?: AccessFile | undefined;
  readonly tenant?: TenantFile | undefined;
}

/** One place where a file names someone. */
export interface Mention<Named extends Who = Who> {
  readonly who: Named;
  /** As events record it. */
  readonly name: string;
  readonly stack: string;
  readonly file: string;
  /** Where it is in that file. */
  readonly path: readonly (string | number)[];
}

export interface DeclaredPrincipal {
  readonly name: string;
  /** The stack whose file declares it, and whose sandboxes it opens. */
  readonly stack: string;
  readonly sandboxes: readonly string[];
  readonly actors: readonly Mention<ActorEntry>[];
}

const noTenantFile: TenantFile = {
  issuers: {},
  groups: {},
  roles: { auditor: [], operator: [] },
  pull: {},
  approvals: [],
  witnesses: [],
};

function mentions<Named extends Who>(
  stack: string,
  list: readonly Named[],
  label: string,
  path: readonly string[],
): Mention<Named>[] {
  const file = stack === tenantStackName ? tenantPath : accessPath;
  const shown = stack === tenantStackName ? file : `${stack}/${file}`;
  return list.map((who, index) => ({
    who,
    name: `${shown}#${label}/${index + 1}`,
    stack,
    file,
    path: [...path, index],
  }));
}

function claimMeets(value: string, wanted: string): boolean {
  return wanted.endsWith("*") ? value.startsWith(wanted.slice(0, -1)) : value === wanted;
}

export function whoInWords({ person, group, workload }: Who): string {
  if (workload === undefined) return person ?? `the group ${group}`;
  const claims = Object.entries(workload.claims).map(([name, values]) => `${name} ${values.toSorted().join(" or ")}`);
  return `the ${workload.issuer} workload with ${claims.sort().join(", ")}`;
}

/** A claim that was not recorded never matches. */
function isMet(workload: Workload, name: string, claims: readonly Claim[]): boolean {
  const allowed = workload.claims[name] ?? [];
  return claims.some((claim) => claim.name === name && allowed.some((wanted) => claimMeets(claim.value, wanted)));
}

/** The claims of `workload` that `claims` do not meet. */
function unmetClaims(workload: Workload, claims: readonly Claim[]): string[] {
  return Object.keys(workload.claims).filter((name) => !isMet(workload, name, claims));
}

/** Whether some entry allows this value of one claim. */
type Wanted = (value: string) => boolean;

function wanting(allowed: ReadonlySet<string>): Wanted {
  const patterns = [...allowed].filter((wanted) => wanted.endsWith("*"));
  return (value) => allowed.has(value) || patterns.some((wanted) => claimMeets(value, wanted));
}

/** Files each workload under the values of one of its exact claims: the one that the fewest others share so far. */
function byExactClaim(all: readonly Mention[]): Map<string, Who[]> {
  const index = new Map<string, Who[]>();
  const crowd = (keys: string[]): number => keys.reduce((sum, key) => sum + (index.get(key)?.length ?? 0), 0);
  for (const { who } of all) {
    const [keys = []] = Object.entries(who.workload?.claims ?? {})
      .filter(([, values]) => !values.some((value) => value.endsWith("*")))
      .map(([name, values]) => values.map((value) => `${name} ${value}`))
      .sort((a, b) => crowd(a) - crowd(b));
    for (const key of keys) index.set(key, [...(index.get(key) ?? []), who]);
  }
  return index;
}

/** All that one set of stacks says about who may do what. */
export class DeclaredAccess {
  readonly issuers: ReadonlyMap<string, Issuer>;
  readonly groups: ReadonlyMap<string, Group>;
  readonly feeds: ReadonlyMap<string, FeedSettings>;
  readonly roles: Readonly<Record<DeclaredRole, readonly Mention[]>>;
  readonly approvals: ReadonlyMap<string, ApprovalPolicy>;
  readonly principals = new Map<string, DeclaredPrincipal>();
  /** By stack. */
  readonly editors = new Map<string, readonly Mention[]>();
  /** By scope. */
  readonly policies = new Map<string, NonNullable<AccessFile["pull"]>>();
  readonly witnesses: readonly DeclaredWitness[];
  readonly mentions: readonly Mention[];
  readonly retention: Retention;
  readonly #members: ReadonlyMap<string, ReadonlySet<string>>;
  readonly #claimsWanted = new Map<string, ReadonlyMap<string, Wanted>>();
  #workloadsByClaim: ReadonlyMap<string, readonly Who[]> | undefined;

  constructor(stacks: readonly DeclaringStack[]) {
    const tenant = stacks.find(({ name }) => name === tenantStackName)?.tenant ?? noTenantFile;
    this.issuers = new Map(Object.entries(tenant.issuers));
    this.feeds = new Map(Object.entries(tenant.feeds ?? {}));
    this.groups = new Map(Object.entries(tenant.groups));
    this.#members = new Map([...this.groups].map(([name, { members }]) => [name, new Set(members)]));
    const holders = (role: DeclaredRole): Mention[] =>
      mentions(tenantStackName, tenant.roles[role], role, ["roles", role]);
    this.roles = { auditor: holders("auditor"), operator: holders("operator") };
    this.witnesses = tenant.witnesses;
    this.policies.set(tenantScope, tenant.pull);
    this.approvals = new Map(tenant.approvals.map((policy) => [policy.name, policy]));
    const approvers = tenant.approvals.flatMap((policy) =>
      (["by", "break_glass"] as const).map((key) =>
        mentions(tenantStackName, policy[key], `approvals/${policy.name}/${key}`, ["approvals", policy.name, key]),
      ),
    );
    this.retention = tenant.retention ?? {};

    for (const { name: stack, access } of stacks) {
      if (access === undefined) continue;
      for (const [name, { sandboxes, actors }] of Object.entries(access.principals)) {
        if (this.principals.has(name)) continue;
        this.principals.set(name, {
          name,
          stack,
          sandboxes,
          actors: mentions(stack, actors, name, ["principals", name, "actors"]),
        });
      }
      this.editors.set(stack, mentions(stack, access.editors, "editors", ["editors"]));
      if (access.pull !== undefined) this.policies.set(scopeOf(appStack(stack)), access.pull);
    }
    const actors = [...this.principals.values()].map((principal) => principal.actors);
    this.mentions = [...Object.values(this.roles), ...actors, ...this.editors.values(), ...approvers].flat();
  }

  /** Undefined unless a file declares one. */
  pullOf(scope: string, name: string): PullPolicy | undefined {
    const declared = this.policies.get(scope);
    return typeof declared === "object" ? (Object.hasOwn(declared, name) ? declared[name] : undefined) : declared;
  }

  /** When the next entry runs out. Infinity if none will. */
  nextUntil(now: number): number {
    const entries = [...this.principals.values()].flatMap(({ actors }) => actors);
    return entries.reduce((next, { who: { until = next } }) => (until > now ? Math.min(next, until) : next), Infinity);
  }

  /** A sign-in counts for as long as its issuer's name stands for the same address, and for the same kind of caller. */
  trusts({ issuer, issuer_url, person }: Identity): boolean {
    const declared = issuer === undefined ? undefined : this.issuers.get(issuer);
    return issuer === undefined || (declared?.url === issuer_url && declared?.people === (person !== undefined));
  }

  matches({ person, group, workload }: Who, identity: Identity): boolean {
    if (!this.trusts(identity)) return false;
    if (workload === undefined)
      return identity.person !== undefined && (person === identity.person || this.#isIn(group, identity));
    return (
      identity.person === undefined &&
      workload.issuer === identity.issuer &&
      Object.keys(workload.claims).every((name) => isMet(workload, name, identity.claims ?? []))
    );
  }

  groupsOf(identity: Identity): string[] {
    return [...this.groups.keys()].filter((group) => this.matches({ group }, identity));
  }

  /** Each place where a file has this handle. */
  naming(person: string): Pick<Mention, "name" | "stack">[] {
    const groups = this.groupsOf({ person }).map((group) => ({
      name: `${tenantPath}#groups/${group}`,
      stack: tenantStackName,
    }));
    return [...groups, ...this.mentions.filter(({ who }) => who.person === person)];
  }

  rolesOf(identity: Identity): DeclaredRole[] {
    return declaredRoles.filter((role) => this.roles[role].some(({ who }) => this.matches(who, identity)));
  }

  edits(stack: string, identity: Identity): boolean {
    return this.editors.get(stack)?.some(({ who }) => this.matches(who, identity)) ?? false;
  }

  /** Each claim that an entry wants of this issuer's tokens. */
  claimsWantedOf(issuer: string): ReadonlyMap<string, Wanted> {
    const known = this.#claimsWanted.get(issuer);
    if (known !== undefined) return known;
    const values = new Map<string, Set<string>>();
    for (const { workload } of this.mentions.map(({ who }) => who)) {
      for (const [name, allowed] of workload?.issuer === issuer ? Object.entries(workload.claims) : []) {
        for (const value of allowed) values.set(name, (values.get(name) ?? new Set<string>()).add(value));
      }
    }
    const wanted = new Map([...values].map(([name, all]) => [name, wanting(all)]));
    this.#claimsWanted.set(issuer, wanted);
    return wanted;
  }

  /** Whether any entry names this workload. It looks only at those that want one of its claims. */
  namesWorkload(identity: Identity): boolean {
    this.#workloadsByClaim ??= byExactClaim(this.mentions);
    const index = this.#workloadsByClaim;
    return (identity.claims ?? []).some(({ name, value }) =>
      index.get(`${name} ${value}`)?.some((who) => this.matches(who, identity)),
    );
  }

  /** Of the workloads of this identity's issuer, the one that it misses by the fewest claims. */
  nearest(
    among: readonly Mention[],
    { issuer, claims = [] }: Identity,
  ): { entry: string; unmet: string[] } | undefined {
    const misses = among.flatMap(({ name, who: { workload } }) =>
      workload !== undefined && workload.issuer === issuer ? { entry: name, unmet: unmetClaims(workload, claims) } : [],
    );
    return misses.sort((a, b) => a.unmet.length - b.unmet.length)[0];
  }

  #isIn(name: string | undefined, { person = "", issuer, idp_groups = [] }: Identity): boolean {
    const group = name === undefined ? undefined : this.groups.get(name);
    if (name === undefined || group === undefined) return false;
    if (this.#members.get(name)?.has(person)) return true;
    return group.idp_group !== undefined && group.issuer === issuer && idp_groups.includes(group.idp_group);
  }
}
