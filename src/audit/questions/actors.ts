import { isoTime } from "../../commands/decision.js";
import { hasRunOut, sandboxesOf } from "../../commands/identity/admission.js";
import type { Catalogue } from "../../commands/stacks/catalogue.js";
import type { Identity } from "../../events/identity/people.js";
import { appStack, owningStack } from "../../events/names.js";
import { resourcesOf } from "../../projections/grants/run-grants.js";
import { type Mention, whoInWords } from "../../stacks/access/declared-access.js";
import type { Who } from "../../stacks/access/shapes.js";
import type { CompiledStack } from "../../stacks/index.js";
import type { PrincipalActor } from "../answers.js";
import type { AuditIndex } from "../index/audit-index.js";
import { type Instant, liveCredentials, type PastCredential } from "../index/credentials.js";
import { offboardingsAt } from "./lookups.js";

const mintOp = /^txco:\/\/delegate\/mint\b/i;

/** One way to act as a principal. */
export interface Way {
  readonly actor: Omit<PrincipalActor, "principal">;
  /** As a run grant's `allow` lists them. Undefined if it may name any sandbox. */
  readonly resources?: readonly string[];
}

export function resourcesThrough(stack: CompiledStack | undefined, sandboxes: readonly string[]): string[] {
  return resourcesOf(sandboxes.flatMap((name) => stack?.sandboxes.get(name) ?? []));
}

function byCredential({ id, role, label }: PastCredential, kind: PrincipalActor["kind"]): Way["actor"] {
  const name = `the ${role} credential ${id}${label === undefined ? "" : ` (${JSON.stringify(label)})`}`;
  return { kind, name, people: [], credentials: [id] };
}

/** Who could act as each principal at one instant, by the files and credentials in force then. */
export class Actors {
  readonly catalogue: Catalogue;
  /** The people who were disabled then. */
  readonly disabled: ReadonlySet<string>;
  readonly #index: AuditIndex;
  readonly #instant: Instant;
  readonly #signIns: readonly Identity[];
  readonly #bound: readonly PastCredential[];
  readonly #anywhere: readonly Way[];
  readonly #members = new Map<string, string[]>();
  readonly #ways = new Map<string, Way[]>();

  constructor(index: AuditIndex, instant: Instant) {
    const { sql } = index;
    const { head } = instant;
    this.#index = index;
    this.#instant = instant;
    this.catalogue = index.files.declaredAt(head);
    this.disabled = new Set(offboardingsAt(index, head).keys());
    this.#signIns = liveCredentials(sql, "person", instant).flatMap(({ identity }) => identity ?? []);
    this.#bound = [...liveCredentials(sql, "runner", instant), ...liveCredentials(sql, "stack", instant)];
    const operators = this.catalogue.access.roles.operator.map((mention) => ({
      ...this.named(mention),
      role: "operator" as const,
    }));
    this.#anywhere = [
      ...operators,
      ...liveCredentials(sql, "operator", instant).map((credential) => byCredential(credential, "operator")),
      { kind: "admin" as const, name: "any admin", people: [], credentials: [] },
    ].map((actor) => ({ actor }));
  }

  /** The enabled people whom this names. An issuer's group has those whose live sign-in claimed it. */
  peopleOf({ person, group }: Who): string[] {
    if (group === undefined) return person === undefined || this.disabled.has(person) ? [] : [person];
    const known = this.#members.get(group);
    if (known !== undefined) return known;
    const { access } = this.catalogue;
    const claiming = this.#signIns.flatMap(
      (identity) => (access.matches({ group }, identity) && identity.person) || [],
    );
    const all = new Set([...(access.groups.get(group)?.members ?? []), ...claiming]);
    const members = [...all].filter((member) => !this.disabled.has(member)).sort();
    this.#members.set(group, members);
    return members;
  }

  named({ who, name: entry }: Mention): Way["actor"] {
    const kind = who.workload ? "workload" : who.group === undefined ? "person" : "group";
    const { issuer, idp_group } = this.catalogue.access.groups.get(who.group ?? "") ?? {};
    return {
      kind,
      name: whoInWords(who),
      people: this.peopleOf(who),
      credentials: [],
      entry,
      issuer,
      idp_group,
      ...who.workload,
    };
  }

  /** The narrowest first. */
  of(principal: string): Way[] {
    const ways = this.#ways.get(principal) ?? [
      ...this.declared(principal),
      ...this.#ofItsStack(principal),
      ...this.#anywhere,
    ];
    const open = ways.filter(({ actor }) => actor.kind !== "person" || actor.people.length > 0);
    this.#ways.set(principal, open);
    return open;
  }

  /** By the principal's own entries that had not run out. */
  declared(name: string): Way[] {
    const principal = this.catalogue.access.principals.get(name);
    if (principal === undefined) return [];
    const inForce = principal.actors.filter(({ who }) => !hasRunOut(who, this.#instant.moment));
    return inForce.map((mention) => {
      const sandboxes = sandboxesOf(mention.who, principal);
      const until = mention.who.until === undefined ? undefined : isoTime(mention.who.until);
      const resources = resourcesThrough(this.catalogue.stack(principal.stack), sandboxes);
      return { actor: { ...this.named(mention), sandboxes, until }, resources };
    });
  }

  /** The credentials and rules that act as the stack that manages it. */
  #ofItsStack(principal: string): Way[] {
    const { sql, files } = this.#index;
    const manager = sql.value<string>("SELECT stack FROM principals WHERE name = ?", principal);
    if (manager === undefined) return [];
    const stacks = files.stacksOf(manager, this.#instant.head);
    const credentials = this.#bound.flatMap((credential): Way[] => {
      const { role, stack = "", allow: sandboxes = [] } = credential;
      if (role === "stack") return owningStack(stack) === manager ? [{ actor: byCredential(credential, role) }] : [];
      if (credential.principal !== principal) return [];
      const resources = resourcesThrough(
        stacks.find(({ name }) => name === appStack(stack)),
        sandboxes,
      );
      return [{ actor: { ...byCredential(credential, "runner"), sandboxes }, resources }];
    });
    // A rule may compute whom it mints for, so any that mints at all counts.
    const minting = stacks.flatMap(({ name, scopes }) =>
      scopes.flatMap(({ rules }) =>
        rules.flatMap(({ file, exec }) => (mintOp.test(exec?.target ?? "") ? `${name}/${file}` : [])),
      ),
    );
    const rules = minting.map(
      (rule): Way => ({ actor: { kind: "rule", name: `the rule ${rule}`, people: [], credentials: [] } }),
    );
    return [...credentials, ...rules];
  }
}
