import { isDeepStrictEqual } from "node:util";
import type { ApprovalPolicy } from "../../../events/approvals.js";
import { tenantScope } from "../../../events/fields.js";
import { leasedBy, releasedBy } from "../../../events/names.js";
import { secretFor } from "../../../projections/secrets.js";
import type { DeclaredAccess } from "../../../stacks/access/declared-access.js";
import { withMembers } from "./gains.js";
import { keysOf, somePaths } from "./lists.js";
import type { World } from "./reach.js";
import type { PlannedChange } from "./shapes.js";
import { termsOfSource } from "./sources.js";

const sandboxesShownMax = 5;

function policyInWords(access: DeclaredAccess, policy: ApprovalPolicy): string {
  const { count, by, decide_within, use_within, renew_for, break_glass, personal_credentials } = policy;
  const people = (named: ApprovalPolicy["by"]): string => named.map((who) => withMembers(access, who)).join(", ");
  return [
    `${count} of ${people(by)}`,
    `decided within ${decide_within} s and used within ${use_within} s`,
    renew_for && `the work goes on for up to ${renew_for} s`,
    personal_credentials && "personal credentials vote",
    break_glass.length > 0 && `${people(break_glass)} may break glass`,
  ]
    .filter(Boolean)
    .join("; ");
}

/** A policy changes with the members of the groups that it names, too. */
function policyChanges(before: DeclaredAccess, after: DeclaredAccess): PlannedChange[] {
  const termsOf = (access: DeclaredAccess, name: string): unknown => {
    const policy = access.approvals.get(name);
    return policy && [policy, [...policy.by, ...policy.break_glass].map(({ group = "" }) => access.groups.get(group))];
  };
  return keysOf(before.approvals, after.approvals).flatMap((name): PlannedChange[] => {
    if (isDeepStrictEqual(termsOf(before, name), termsOf(after, name))) return [];
    const [was, is] = [before.approvals.get(name), after.approvals.get(name)];
    const subject = `the approval policy ${name}`;
    if (is === undefined) return [{ action: "remove_approval", name, text: `${subject} is removed` }];
    const takes = policyInWords(after, is);
    if (was === undefined) return [{ action: "add_approval", name, text: `${subject} takes ${takes}` }];
    const text = `${subject} now takes ${takes}. It took ${policyInWords(before, was)}`;
    return [{ action: "change_approval", name, text }];
  });
}

function sandboxChanges(before: World, after: World): PlannedChange[] {
  return after.catalogue.stacks.flatMap(({ name: stack, sandboxes }) =>
    [...sandboxes.values()].flatMap(({ name, approval: is = [] }): PlannedChange[] => {
      const was = before.catalogue.stack(stack)?.sandboxes.get(name)?.approval ?? [];
      const line = (
        action: PlannedChange["action"],
        verb: string,
        these: string[],
        others: string[],
      ): PlannedChange[] =>
        these
          .filter((policy) => !others.includes(policy))
          .map((policy) => ({
            action,
            stack,
            name,
            text: `the sandbox ${name} of ${stack} ${verb} the approval ${policy}`,
          }));
      return [...line("require_approval", "now needs", is, was), ...line("lift_approval", "no longer needs", was, is)];
    }),
  );
}

export function approvalChanges(before: World, after: World): PlannedChange[] {
  return [...policyChanges(before.catalogue.access, after.catalogue.access), ...sandboxChanges(before, after)];
}

/** Policies that name fewer people than must vote. Only the identity provider knows the size of an `idp_group`. */
export function unreachableCounts({ state, catalogue: { access } }: World): string[] {
  return [...access.approvals.values()].flatMap(({ name, by, count }) => {
    const groups = by.flatMap(({ group = "" }) => access.groups.get(group) ?? []);
    if (groups.some(({ idp_group }) => idp_group !== undefined)) return [];
    const named = new Set([...by.flatMap(({ person }) => person ?? []), ...groups.flatMap(({ members }) => members)]);
    const voters = [...named].filter((person) => state.people.get(person)?.disabledAt === undefined);
    if (voters.length >= count) return [];
    const who = voters.length === 0 ? "nobody" : `only ${voters.sort().join(", ")}`;
    return `the approval policy ${name} can approve nothing: its count is ${count}, and ${who} may vote`;
  });
}

/** An approval holds back a sandbox and not what it names, so another sandbox that names the same is a way round. */
export function waysRoundApprovals({ state, catalogue }: World): string[] {
  if (catalogue.access.approvals.size === 0) return [];
  const places = new Map<string, { name: string; held: string[]; free: string[] }>();
  for (const { name: stack, sandboxes, sources } of catalogue.stacks) {
    for (const sandbox of sandboxes.values()) {
      const secrets = [...new Set([...releasedBy(sandbox), ...(sandbox.uses ?? [])])];
      const scoped = [
        ...secrets.map(
          (name) => [`secret ${name}`, `${name} ${secretFor(state, stack, name)?.scope ?? tenantScope}`] as const,
        ),
        ...leasedBy(sandbox)
          .flatMap((name) => sources.get(name) ?? [])
          .map((source) => [`source ${source.name}`, `${stack} ${termsOfSource(source)}`] as const),
        ...sandbox.capabilities.map((name) => [`capability ${name}`, name] as const),
      ];
      for (const [name, key] of scoped) {
        const found = places.get(key) ?? { name, held: [], free: [] };
        found[sandbox.approval ? "held" : "free"].push(`${stack}/SANDBOXES/${sandbox.name}.yaml`);
        places.set(key, found);
      }
    }
  }
  const listed = (paths: string[]): string => somePaths(paths, sandboxesShownMax);
  return [...places.values()]
    .filter(({ held, free }) => held.length > 0 && free.length > 0)
    .map(({ name, held, free }) => `the ${name} is behind an approval in ${listed(held)}, but not in ${listed(free)}`);
}
