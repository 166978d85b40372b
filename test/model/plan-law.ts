import { law, uphold } from "./law.js";
import { handles, idpGroups } from "./simulator/access-files.js";
import { callerOf, endOfEntry } from "./spec/files.js";

const outsider = (group) => `anyone in ${group} at sso`;

function inWords({ person, group, workload }) {
  if (!workload) return person ?? `the group ${group}`;
  const claims = Object.entries(workload.claims).map(([name, any]) => `${name} ${[any].flat().join(" or ")}`);
  return `the ${workload.issuer} workload with ${claims.sort().join(", ")}`;
}

/**
 * What the model would hand to whom, as lines of `who|principal|resource`. A who is a person, someone whom only the
 * issuer puts in a group, or a group or workload as an entry names it.
 */
export function reachOf({ access, people }, now) {
  const { files } = access;
  const signedIn = { person: "anyone", issuer: "sso", issuer_url: files.tenant.issuers.sso?.url };
  const humans = [
    ...[...new Set([...handles, ...people.all.keys()])].map((person) => [person, callerOf({ person })]),
    ...idpGroups.map((group) => [outsider(group), callerOf({ ...signedIn, idp_groups: [group] })]),
  ];
  const named = (who) => humans.flatMap(([name, caller]) => (files.names(who, caller) ? name : []));
  const isStored = (principal, resource) => {
    const [[kind, name], stack] = [resource.split(":"), files.principal(principal)?.stack];
    return kind === "lease" ? files.sourceOf(stack, name) : kind !== "secret" || access.secretFor(stack, name);
  };

  const lines = files.principals.flatMap((principal) =>
    principal.actors.flatMap((entry) => {
      const reached = files.needs(principal, entry.sandboxes).filter((resource) => {
        const { pull = "any" } = isStored(principal.name, resource) ?? { pull: "unknown" };
        const pulls = pull === "any" || (pull === "reviewed" && entry.node_class === "reviewed");
        return now < endOfEntry(entry) && pulls && access.holding(principal.name, resource);
      });
      return [inWords(entry), ...named(entry)].flatMap((who) =>
        reached.map((one) => `${who}|${principal.name}|${one}`),
      );
    }),
  );
  const members = Object.keys(files.tenant.groups).map((group) => [inWords({ group }), named({ group })]);
  const unstored = files.principals.flatMap((principal) =>
    files.needs(principal).flatMap((one) => (isStored(principal.name, one) ? [] : `${principal.name}|${one}`)),
  );
  return { lines: new Set(lines), members: new Map(members), unstored };
}

/**
 * Each gain and loss that a plan states is one, and each that there is has a line, for a person perhaps as a member of
 * a group. A secret that nobody has stored is left out. It answers the kinds of line that it checked.
 */
export function checkPlan({ changes }, before, after) {
  const isJudged = (line) => ![...before.unstored, ...after.unstored].some((end) => line.endsWith(`|${end}`));
  for (const [action, having, lacking] of [
    ["gain", after, before],
    ["lose", before, after],
  ]) {
    const actual = [...having.lines].filter((line) => !lacking.lines.has(line) && isJudged(line));
    // An edit of a source changes what a lease gives, and not who gets one.
    const stated = changes.filter((change) => change.action === action && change.through !== "source");
    const linesOf = (whos) =>
      stated.flatMap(({ who, principal, secrets, uses = [], leases = [], capabilities }) =>
        [
          ...secrets.map((name) => `secret:${name}`),
          ...uses.map((name) => `use:${name}`),
          ...leases.map((name) => `lease:${name}`),
          ...capabilities,
        ].flatMap((resource) => whos(who).map((one) => `${one}|${principal}|${resource}`)),
      );
    const covered = linesOf((who) => [who, ...(having.members.get(who) ?? [])]);
    const unsaid = actual.filter((line) => !covered.includes(line));
    const untrue = linesOf((who) => [who]).filter((line) => isJudged(line) && !actual.includes(line));
    uphold(law.planned, unsaid.length + untrue.length === 0, {
      action,
      unsaid,
      untrue,
      plan: changes.map(({ text }) => text),
    });
  }
  return changes.flatMap(({ action, through }) => (through ? `${action} ${through}` : []));
}
