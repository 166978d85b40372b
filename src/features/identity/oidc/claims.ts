import type { JWTPayload } from "jose";
import { type Claim, claimCharsMax, claimsMax } from "../../../events/identity/people.js";
import { holdsEmail } from "../../../events/names.js";
import type { DeclaredAccess } from "../../../stacks/access/declared-access.js";
import type { Issuer } from "../../../stacks/access/tenant-file.js";

/** They name the job, on GitHub Actions, GitLab and Kubernetes. Ids stand for users, whose names are personal data. */
const jobClaims = `sub ref sha environment
  repository repository_id run_id run_attempt check_run_id event_name job_workflow_ref actor_id
  project_path project_id pipeline_id job_id pipeline_source user_id
  /kubernetes.io/namespace /kubernetes.io/serviceaccount/name /kubernetes.io/serviceaccount/uid
  /kubernetes.io/pod/name /kubernetes.io/pod/uid`.split(/\s+/);

function memberOf(parent: unknown, key: string): unknown {
  return typeof parent === "object" && parent !== null && Object.hasOwn(parent, key)
    ? Reflect.get(parent, key)
    : undefined;
}

/** A name that starts with `/` is a JSON Pointer. */
function claimAt(claims: JWTPayload, name: string): unknown {
  if (!name.startsWith("/")) return memberOf(claims, name);
  const [, ...steps] = name.split("/");
  return steps.reduce<unknown>((at, step) => memberOf(at, step.replaceAll("~1", "/").replaceAll("~0", "~")), claims);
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
  const personClaim = access.issuers.get(issuer)?.person_claim;
  const starter = personClaim === undefined ? [] : [personClaim];
  for (const name of new Set([...starter, ...jobClaims, ...wanted.keys()])) {
    const given = claimAt(claims, name);
    if (given === undefined) continue;
    let met = firstMet;
    for (const item of Array.isArray(given) ? new Set(given) : [given]) {
      const value = recordable(item);
      if (value === undefined) continue;
      if (wanted.get(name)?.(value)) {
        met.push({ name, value });
        met = alsoMet;
      } else if (!Array.isArray(given)) {
        // A list may be long, and only an item that some entry names can matter.
        others.push({ name, value });
      }
    }
  }
  // Two sign-ins are the same job if their claims are the same, so the order must not depend on the files.
  const isBefore = (a: Claim, b: Claim): boolean => (a.name === b.name ? a.value < b.value : a.name < b.name);
  return [...firstMet, ...others, ...alsoMet].slice(0, claimsMax).sort((a, b) => (isBefore(a, b) ? -1 : 1));
}

/** Of the groups that a person's token claims, those that `TENANT.yaml` names. */
export function recordedGroups(claims: JWTPayload, [name, issuer]: [string, Issuer], access: DeclaredAccess): string[] {
  const claimed = new Set([claimAt(claims, issuer.groups_claim)].flat().map(recordable));
  const named = [...access.groups.values()].flatMap(({ issuer: of, idp_group }) =>
    of === name && idp_group !== undefined && claimed.has(idp_group) ? idp_group : [],
  );
  return [...new Set(named)].slice(0, claimsMax);
}
