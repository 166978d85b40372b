import { isDeepStrictEqual } from "node:util";
import type { ActorEntry } from "../../../stacks/access/access-file.js";
import type { DeclaredAccess, Mention } from "../../../stacks/access/declared-access.js";
import { whoInWords } from "../../../stacks/access/declared-access.js";
import { declaredRoles, type Issuer } from "../../../stacks/access/tenant-file.js";
import { type membershipChanges, withMembers } from "./gains.js";
import { keysOf } from "./lists.js";
import type { PlannedChange } from "./shapes.js";
import { witnessChanges } from "./witnesses.js";

type Memberships = ReturnType<typeof membershipChanges>;

/** Who comes to hold a role or an editorship, and who stops, by an entry or by a group's members. */
function holderChanges(
  before: DeclaredAccess,
  after: DeclaredAccess,
  memberships: Memberships,
  holdersIn: (access: DeclaredAccess) => readonly Mention[] | undefined,
): Record<"joined" | "left", { who: string; shown: string }[]> {
  const named = (access: DeclaredAccess) => new Map(holdersIn(access)?.map(({ who }) => [whoInWords(who), who]));
  const moved = (direction: "joined" | "left", having: DeclaredAccess, lacking: DeclaredAccess) => {
    const others = named(lacking);
    return [...named(having)].flatMap(([who, entry]) => {
      if (!others.has(who)) return { who, shown: withMembers(having, entry) };
      const members = memberships.get(entry.group ?? "")?.[direction] ?? [];
      return members.map((member) => ({ who: member, shown: `${member}, through ${who},` }));
    });
  };
  return { joined: moved("joined", after, before), left: moved("left", before, after) };
}

/** A slot has its own secrets, so the same names there are other values. */
function principalMove(before: DeclaredAccess, after: DeclaredAccess, principal: string): PlannedChange[] {
  const [was, is] = [before.principals.get(principal), after.principals.get(principal)];
  if (was === undefined || is === undefined || was.stack === is.stack) return [];
  const actors = [...new Set(is.actors.map(({ who }) => withMembers(after, who)))];
  const whose = actors.length === 0 ? "" : `; its actors are ${actors.join(", ")}`;
  const text = `${principal} gets the sandboxes and secrets of ${is.stack}, in place of those of ${was.stack}${whose}`;
  return [{ action: "move_principal", stack: is.stack, principal, text }];
}

function issuerChanges(before: DeclaredAccess, after: DeclaredAccess): PlannedChange[] {
  return keysOf(before.issuers, after.issuers).flatMap((name): PlannedChange[] => {
    const [was, is] = [before.issuers.get(name), after.issuers.get(name)];
    if (is === undefined)
      return [{ action: "remove_issuer", name, text: `the issuer ${name} is no longer trusted, and its sign-ins end` }];
    if (was === undefined)
      return [
        {
          action: "add_issuer",
          name,
          text: `the issuer ${name} at ${is.url} may sign in ${is.people ? "people" : "workloads"}`,
        },
      ];
    const keys = Object.keys({ ...was, ...is }) as (keyof Issuer)[];
    const changed = keys
      .filter((key) => !isDeepStrictEqual(was[key], is[key]))
      .map((key) => (key === "keys" || key === "ca" ? key : `${key} ${is[key] ?? "(none)"}`));
    const text = `the issuer ${name}, which decides who can sign in, has new settings: ${changed.join("; ")}`;
    return changed.length === 0 ? [] : [{ action: "change_issuer", name, text }];
  });
}

function ceilingsInWords({ sandboxes, node_class, ttl, budget, until }: ActorEntry): string {
  const limits = [
    sandboxes && `only for ${sandboxes.join(", ") || "no sandbox"}`,
    `on ${node_class} nodes`,
    ttl && `ttl up to ${ttl} s`,
    budget && `budget up to ${budget}`,
    until && `until ${new Date(until - 1).toISOString().slice(0, 16)}Z`,
  ];
  return limits.filter(Boolean).join(", ");
}

function actorChanges(before: DeclaredAccess, after: DeclaredAccess, principal: string): PlannedChange[] {
  const termsByWho = ({ principals }: DeclaredAccess): Map<string, string> => {
    const terms = new Map<string, string>();
    for (const { who } of principals.get(principal)?.actors ?? []) {
      terms.set(whoInWords(who), [terms.get(whoInWords(who)) ?? [], ceilingsInWords(who)].flat().join("; or "));
    }
    return terms;
  };
  const [was, is] = [termsByWho(before), termsByWho(after)];
  const stack = (after.principals.get(principal) ?? before.principals.get(principal))?.stack;
  return keysOf(was, is).flatMap((who): PlannedChange[] => {
    const about = { stack, principal, who };
    if (!is.has(who)) return [{ action: "remove_actor", ...about, text: `${who} may no longer act as ${principal}` }];
    const text = `${who} may act as ${principal}: ${is.get(who)}`;
    if (!was.has(who)) return [{ action: "add_actor", ...about, text }];
    return was.get(who) === is.get(who)
      ? []
      : [{ action: "change_actor", ...about, text: `${text} (was: ${was.get(who)})` }];
  });
}

/** What the files say differently about issuers, groups, roles, editors and actors. */
export function declarationChanges(
  before: DeclaredAccess,
  after: DeclaredAccess,
  memberships: Memberships,
): PlannedChange[] {
  const groups = [...memberships].flatMap(([name, { joined, left }]): PlannedChange[] => [
    ...joined.map((who) => ({ action: "add_member" as const, name, who, text: `${who} joins the group ${name}` })),
    ...left.map((who) => ({ action: "remove_member" as const, name, who, text: `${who} leaves the group ${name}` })),
  ]);
  const roles = declaredRoles.flatMap((name): PlannedChange[] => {
    const { joined, left } = holderChanges(before, after, memberships, (access) => access.roles[name]);
    const power = name === "operator" ? ", who can reach every secret of the tenant" : "";
    return [
      ...joined.map(({ who, shown }) => ({
        action: "add_role" as const,
        name,
        who,
        text: `${shown} becomes an ${name}${power}`,
      })),
      ...left.map(({ who, shown }) => ({
        action: "remove_role" as const,
        name,
        who,
        text: `${shown} is no longer named as an ${name}`,
      })),
    ];
  });
  const editors = keysOf(before.editors, after.editors).flatMap((stack): PlannedChange[] => {
    const { joined, left } = holderChanges(before, after, memberships, (access) => access.editors.get(stack));
    return [
      ...joined.map(({ who, shown }) => ({
        action: "add_editor" as const,
        stack,
        who,
        text: `${shown} may set the secrets of ${stack}`,
      })),
      ...left.map(({ who, shown }) => ({
        action: "remove_editor" as const,
        stack,
        who,
        text: `${shown} is no longer named as an editor of ${stack}`,
      })),
    ];
  });
  const actors = keysOf(before.principals, after.principals).flatMap((principal) => [
    ...principalMove(before, after, principal),
    ...actorChanges(before, after, principal),
  ]);
  return [
    ...roles,
    ...issuerChanges(before, after),
    ...groups,
    ...actors,
    ...editors,
    ...witnessChanges(before, after),
  ];
}
