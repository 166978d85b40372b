import { hash } from "node:crypto";
import * as z from "zod";
import { appStack, maskedVariablesOf, nodeClass, owningStack, pathsOf } from "../../events/names.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { seconds, timestamp } from "../../runtime/shapes.js";

const calls = z.object({ calls: z.number() });

export const runGrant = z.object({
  id: z.string(),
  principal: z.string(),
  run: z.string(),
  generation: z.number(),
  workspace: z.string().optional(),
  workspace_id: z.string().optional(),
  node_class: nodeClass,
  isolated: z.literal(true).optional().describe("As its launcher claimed"),
  allow: z.array(z.string()),
  sandboxes: z.record(z.string(), z.array(z.string())),
  files: z.record(z.string(), z.array(z.string())).optional().describe("The paths of each sandbox that has files"),
  network: z.array(z.string()).optional().describe("The sandboxes that have a network"),
  budget: calls,
  spent: calls,
  parent: z.string().optional(),
  depth: z.number(),
  minted_by: z.string(),
  approval: z.string().optional(),
  approved_until: timestamp.optional().describe("No renewal or child lasts past this"),
  issued_at: timestamp,
  expires_at: timestamp,
  closed_at: timestamp.optional(),
  close_reason: z.string().optional(),
  revoked_at: timestamp.optional(),
  ended_by: z.string().optional().describe("The ancestor or credential whose own end took this grant with it"),
  person: z.string().optional(),
  revoke_reason: z.string().optional().describe("`not_admitted` if the files no longer admit whoever minted it"),
  live: z.boolean(),
  exhausted: z.boolean(),
});
export type RunGrantView = z.infer<typeof runGrant>;

export function workspaceId(tenant: string, stack: string, workspace: string): string {
  return hash("sha256", `${tenant}\0${appStack(stack)}\0${workspace}`);
}

/** `grant` must come from a decision, which has recorded any expiry that was due. */
export function runGrantView(tenant: string, grant: RunGrant): RunGrantView {
  const { id, principal, run, generation, workspace, parent, depth } = grant;
  const files = grant.sandboxes
    .map((each) => [each.name, pathsOf(each)] as const)
    .filter(([, paths]) => paths.length > 0);
  const network = grant.sandboxes.flatMap(({ name, uses }) => (uses === undefined ? [] : name));
  return {
    id,
    principal,
    run,
    generation,
    workspace,
    workspace_id: workspace && workspaceId(tenant, grant.stack, workspace),
    node_class: grant.nodeClass,
    isolated: grant.isolated,
    allow: [...grant.allow],
    sandboxes: Object.fromEntries(grant.sandboxes.map((each) => [each.name, maskedVariablesOf(each)])),
    files: files.length === 0 ? undefined : Object.fromEntries(files),
    network: network.length > 0 ? network : undefined,
    budget: { calls: grant.budget },
    spent: { calls: grant.spent },
    parent,
    depth,
    minted_by: owningStack(grant.stack),
    approval: grant.approved?.approval,
    approved_until: seconds(grant.approved?.until),
    issued_at: seconds(grant.issuedAt),
    expires_at: seconds(grant.expiresAt),
    closed_at: seconds(grant.closed?.at),
    close_reason: grant.closed?.reason,
    revoked_at: seconds(grant.revokedAt),
    ended_by: grant.end?.through,
    person: grant.identity?.person,
    revoke_reason: grant.end?.cause === "revoked" ? grant.end.reason : undefined,
    live: grant.end === undefined,
    exhausted: grant.spent >= grant.budget,
  };
}
