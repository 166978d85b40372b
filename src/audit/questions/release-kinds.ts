import type { ReleaseKind } from "../../commands/access/release-kind.js";
import type { AuditIndex } from "../index/audit-index.js";
import type { NetworkRoute } from "../index/handovers.js";
import type { PositionRange } from "../index/segments.js";

/** Counts a period's releases and uses by kind. Workloads are told apart only by `claims`, so that each job is not a kind. */
export function releaseKinds(
  index: AuditIndex,
  { range, claims }: { range: PositionRange; claims: readonly string[] },
): ReleaseKind[] {
  const kinds = new Map<string, ReleaseKind>();
  for (const { kind, profile, route, name: secret, count, last } of index.handovers.tally(range, () => true)) {
    if (kind !== "release" && kind !== "use" && kind !== "lease") continue;
    const { sandbox, ...target }: Required<NetworkRoute> = kind === "use" ? JSON.parse(route) : { sandbox: route };
    const http = kind === "use" ? target : undefined;
    const { principal, stack, nodeClass, sandboxes, admitted: minter } = index.profiles.get(profile);
    const identity = minter && {
      ...minter.identity,
      claims: minter.identity.claims?.filter(({ name }) => claims.includes(name)),
    };
    const admitted = minter && identity && { ...minter, identity, allow: sandboxes.map(({ name }) => name) };
    const alike = { principal, stack, nodeClass, sandbox, secret, http, admitted };
    const key = JSON.stringify(alike);
    const earlier = kinds.get(key);
    kinds.set(key, { count: (earlier?.count ?? 0) + count, last: Math.max(earlier?.last ?? 0, last), ...alike });
  }
  return [...kinds.values()].map((each) => ({ ...each, last: index.stamps.timeOf(each.last) }));
}
