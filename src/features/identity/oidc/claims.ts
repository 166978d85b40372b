import type { JWTPayload } from "jose";
import { type Claim, claimCharsMax, claimsMax } from "../../../events/identity/people.js";
import { holdsEmail } from "../../../events/names.js";
import { claimMeets, type DeclaredAccess } from "../../../stacks/access/declared-access.js";
import type { Issuer } from "../../../stacks/access/tenant-file.js";

/** They name the job, on GitHub Actions, GitLab and Kubernetes. Ids stand for users, whose names are personal data. */
const jobClaims = `sub ref sha environment
  repository repository_id run_id run_attempt check_run_id event_name job_workflow_ref actor_id
  project_path project_id pipeline_id job_id pipeline_source user_id
  /kubernetes.io/namespace /kubernetes.io/serviceaccount/name /kubernetes.io/serviceaccount/uid
  /kubernetes.io/pod/name /kubernetes.io/pod/uid`.split(/\s+/);

/** A name that starts with `/` is a JSON Pointer. */
function claimAt(claims: JWTPayload, name: string): unknown {
  const steps = name.startsWith("/")
    ? name
        .slice(1)
        .split("/")
        .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"))
    : [name];
  return steps.reduce<unknown>(
    (at, step) =>
      typeof at === "object" && at !== null && Object.hasOwn(at, step) ? Reflect.get(at, step) : undefined,
    claims,
  );
}

/** Undefined for what no event may hold. A number past 2^53 has lost digits, and could pass for another. */
function recordable(value: unknown): string | undefined {
  if (typeof value === "boolean" || Number.isSafeInteger(value)) return String(value);
  return typeof value === "string" && value.length <= claimCharsMax && !holdsEmail(value) ? value : undefined;
}

/** What a workload's sign-in records: the claims that entries match on, and those that name the job. */
export function recordedClaims(claims: JWTPayload, issuer: string, access: DeclaredAccess): Claim[] {
  // In the order in which they are kept, when there are more than an event holds.
  const [firstMet, others, alsoMet]: [Claim[], Claim[], Claim[]] = [[], [], []];
  const wanted = access.claimsWantedOf(issuer);
  for (const name of new Set([...jobClaims, ...wanted.keys()])) {
    const given = claimAt(claims, name);
    if (given === undefined) continue;
    const all = [...new Set([given].flat().map(recordable))].flatMap((value) =>
      value === undefined ? [] : { name, value },
    );
    // A list may be long, and only an item that some entry names can matter.
    const met = all.filter(({ value }) => wanted.get(name)?.some((each) => claimMeets(value, each)));
    firstMet.push(...met.slice(0, 1));
    alsoMet.push(...met.slice(1));
    if (met.length === 0 && !Array.isArray(given)) others.push(...all);
  }
  // Two sign-ins are the same job if their claims are the same, so the order must not depend on the files.
  const order = ({ name, value }: Claim): string => `${name}\0${value}`;
  return [...firstMet, ...others, ...alsoMet].slice(0, claimsMax).sort((a, b) => (order(a) < order(b) ? -1 : 1));
}

/** Of the groups that a person's token claims, those that `TENANT.yaml` names. */
export function recordedGroups(claims: JWTPayload, [name, issuer]: [string, Issuer], access: DeclaredAccess): string[] {
  const claimed = new Set([claimAt(claims, issuer.groups_claim)].flat().map(recordable));
  const named = [...access.groups.values()].flatMap(({ issuer: of, idp_group }) =>
    of === name && idp_group !== undefined && claimed.has(idp_group) ? idp_group : [],
  );
  return [...new Set(named)].slice(0, claimsMax);
}
