import * as z from "zod";
import type { ReleaseKind } from "../../../commands/access/release-kind.js";
import { admission } from "../../../commands/identity/admission.js";
import { appStack, leasedBy, releasedBy } from "../../../events/names.js";
import { namedBy } from "../../../projections/grants/run-grants.js";
import { liveStandingGrant } from "../../../projections/grants/standing-grants.js";
import { secretFor } from "../../../projections/secrets.js";
import { pacing } from "../../../runtime/pace.js";
import { allows } from "../../../stacks/network/allow-list.js";
import type { World } from "./reach.js";

export const refusedReleases = z.object({
  principal: z.string(),
  who: z.string().optional().describe("The person, or the issuer of the workload"),
  secret: z.string().describe("Or `lease:SOURCE`"),
  verb: z.literal("use").optional().describe("They were uses through the network"),
  count: z.number(),
  last_at: z.string().optional(),
  why: z.string(),
  held: z.literal(true).optional().describe("They would have waited for an approval"),
});
export type RefusedReleases = z.infer<typeof refusedReleases>;

/** Of the requests that once matched one entry, how many the sandbox's list lets through. Their paths are not kept. */
function listed({ catalogue }: World, { stack, sandbox, secret, http }: ReleaseKind): "all" | "some" | "none" {
  if (http === undefined) return "all";
  const network = catalogue.stack(appStack(stack))?.sandboxes.get(sandbox)?.network;
  const injection = network?.find(({ origin }) => origin === http.origin)?.injection;
  const entries = injection?.secret === secret ? injection.allow : [];
  const pathOf = (entry = ""): string => entry.split(" ")[1] ?? "";
  if (entries.some((entry) => allows(entry, http.method, pathOf(http.entry)))) return "all";
  const overlaps = (entry: string): boolean =>
    allows(entry, http.method, pathOf(entry)) && allows(http.entry ?? "", http.method, pathOf(entry));
  return entries.some(overlaps) ? "some" : "none";
}

function whyRefused(world: World, kind: ReleaseKind): string | undefined {
  const { state, catalogue, now } = world;
  const { principal, stack, nodeClass, sandbox, secret, http, admitted } = kind;
  const { name, kind: named } = namedBy(secret);
  const isLease = named === "lease";
  const files = catalogue.stack(appStack(stack));
  const declared = files?.sandboxes.get(sandbox);
  if (declared === undefined) return `${stack} has no sandbox ${sandbox}`;
  if (http === undefined && !(isLease ? leasedBy : releasedBy)(declared).includes(name))
    return `the sandbox ${sandbox} does not name it`;
  if (listed(world, kind) === "none") return `the sandbox ${sandbox} does not allow ${http?.entry} at ${http?.origin}`;
  const unadmitted =
    admitted &&
    admission(catalogue.access, admitted.identity, { ...admitted, stack, principal, node_class: nodeClass }, now).why;
  if (unadmitted !== undefined) return unadmitted;
  if (!liveStandingGrant(state, { principal, kind: isLease ? "lease" : "secret", name, verb: http && "use" }))
    return `${principal} has no standing grant for it`;
  if (http !== undefined) return undefined;
  const pull = isLease ? (files?.sources.get(name)?.pull ?? "none") : (secretFor(state, stack, name)?.pull ?? "any");
  return pull === "any" || pull === nodeClass ? undefined : `its pull policy is ${pull}`;
}

function whyHeld(before: World, after: World, { stack, sandbox }: ReleaseKind): string | undefined {
  const policiesIn = ({ catalogue }: World): readonly string[] =>
    catalogue.stack(appStack(stack))?.sandboxes.get(sandbox)?.approval ?? [];
  const added = policiesIn(after).filter((policy) => !policiesIn(before).includes(policy));
  return added.length === 0 ? undefined : `the sandbox ${sandbox} holds it for the approval ${added.join(", ")}`;
}

/** Whether an entry would admit a workload if only the claims that nobody recorded had the right values. */
function restsOnUnrecorded({ catalogue: { access } }: World, { principal, admitted }: ReleaseKind): boolean {
  const { identity } = admitted ?? {};
  const nearest = identity && access.nearest(access.principals.get(principal)?.actors ?? [], identity);
  return (
    nearest !== undefined &&
    nearest.unmet.length > 0 &&
    nearest.unmet.every((name) => !identity?.claims?.some((claim) => claim.name === name))
  );
}

/** The releases that today's access allows and the change would not. */
export async function judgeReleases(
  kinds: readonly ReleaseKind[],
  before: World,
  after: World,
  signal: AbortSignal,
): Promise<{ refused: RefusedReleases[]; unknown: number }> {
  const pace = pacing(signal);
  const refused = new Map<string, RefusedReleases>();
  let unknown = 0;
  for (const kind of kinds) {
    await pace();
    // As of its own time, so that an entry that has run out since still counts.
    const refusal = whyRefused({ ...after, now: kind.last }, kind);
    const why = refusal ?? whyHeld(before, after, kind);
    if (why === undefined && listed(after, kind) === "some" && listed(before, kind) === "all") unknown += kind.count;
    if (why === undefined || whyRefused({ ...before, now: kind.last }, kind) !== undefined) continue;
    if (refusal !== undefined && restsOnUnrecorded(after, kind)) {
      unknown += kind.count;
      continue;
    }
    const { principal, secret, admitted } = kind;
    const who = admitted && (admitted.identity.person ?? `a ${admitted.identity.issuer} workload`);
    const verb = kind.http && "use";
    const key = [principal, who, secret, verb, why].join("\n");
    const earlier = refused.get(key);
    const last_at = [earlier?.last_at ?? "", new Date(kind.last).toISOString()].sort().at(-1);
    const held = refusal === undefined ? true : undefined;
    refused.set(key, { principal, who, secret, verb, count: (earlier?.count ?? 0) + kind.count, last_at, why, held });
  }
  return { refused: [...refused.values()], unknown };
}
