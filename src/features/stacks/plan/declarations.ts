import { isDeepStrictEqual } from "node:util";
import type { ActorEntry } from "../../../stacks/access/access-file.js";
import type { DeclaredAccess, Mention } from "../../../stacks/access/declared-access.js";
import { whoInWords } from "../../../stacks/access/declared-access.js";
import { declaredRoles, type Issuer } from "../../../stacks/access/tenant-file.js";
import type { membershipChanges } from "./gains.js";
import type { PlannedChange } from "./shapes.js";

function keysOf(one: ReadonlyMap<string, unknown>, other: ReadonlyMap<string, unknown>): string[] {
  return [...new Set([...one.keys(), ...other.keys()])].sort();
}

/** Those whom `mentions` name and `others` do not. */
function namedOnlyBy(mentions: readonly Mention[] = [], others: readonly Mention[] = []): string[] {
  const known = new Set(others.map(({ who }) => whoInWords(who)));
  return [...new Set(mentions.map(({ who }) => whoInWords(who)))].filter((who) => !known.has(who));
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
    return changed.length === 0
      ? []
      : [{ action: "change_issuer", name, text: `the issuer ${name} has new settings: ${changed.join("; ")}` }];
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
  memberships: ReturnType<typeof membershipChanges>,
): PlannedChange[] {
  const groups = [...memberships].flatMap(([name, { joined, left }]): PlannedChange[] => [
    ...joined.map((who) => ({ action: "add_member" as const, name, who, text: `${who} joins the group ${name}` })),
    ...left.map((who) => ({ action: "remove_member" as const, name, who, text: `${who} leaves the group ${name}` })),
  ]);
  const roles = declaredRoles.flatMap((name): PlannedChange[] => {
    const holds = (access: DeclaredAccess, group: string): boolean =>
      access.roles[name].some(({ who }) => who.group === group);
    const viaGroups = (moved: "joined" | "left"): string[] =>
      [...memberships].flatMap(([group, change]) => (holds(before, group) && holds(after, group) ? change[moved] : []));
    const power = name === "operator" ? ", who can reach every secret of the tenant" : "";
    return [
      ...[...namedOnlyBy(after.roles[name], before.roles[name]), ...viaGroups("joined")].map((who) => ({
        action: "add_role" as const,
        name,
        who,
        text: `${who} becomes an ${name}${power}`,
      })),
      ...[...namedOnlyBy(before.roles[name], after.roles[name]), ...viaGroups("left")].map((who) => ({
        action: "remove_role" as const,
        name,
        who,
        text: `${who} is no longer named as an ${name}`,
      })),
    ];
  });
  const editors = keysOf(before.editors, after.editors).flatMap((stack): PlannedChange[] => {
    const [was, is] = [before.editors.get(stack), after.editors.get(stack)];
    return [
      ...namedOnlyBy(is, was).map((who) => ({
        action: "add_editor" as const,
        stack,
        who,
        text: `${who} may set the secrets of ${stack}`,
      })),
      ...namedOnlyBy(was, is).map((who) => ({
        action: "remove_editor" as const,
        stack,
        who,
        text: `${who} may no longer set the secrets of ${stack}`,
      })),
    ];
  });
  const actors = keysOf(before.principals, after.principals).flatMap((principal) =>
    actorChanges(before, after, principal),
  );
  return [...roles, ...issuerChanges(before, after), ...groups, ...actors, ...editors];
}
