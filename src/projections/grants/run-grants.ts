import { credentialOf } from "../../events/fields.js";
import { type MintRequest, mintRequest } from "../../events/grants/grants.js";
import type { Identity } from "../../events/identity/people.js";
import type { LedgerEvent } from "../../events/index.js";
import {
  appStack,
  leasedBy,
  type NodeClass,
  owningStack,
  type ResourceKind,
  releasedBy,
  type Sandbox,
} from "../../events/names.js";
import { type ApprovalRows, cancelApprovalsOf, grantBehind } from "../approvals.js";
import type { CredentialRows } from "../identity/credentials.js";
import { carryLeases, endLeasesOf, type LeaseRows } from "../leases.js";
import { type LedgerRows, ledgerFacts } from "../ledger.js";
import type { Projection, StateOf, TablesOf } from "../projection.js";
import type { RetentionRows } from "../retention.js";
import { deploymentOf, type StackRows } from "../stacks.js";
import { keyOf, required, rows, under } from "../table.js";
import { type RevocationRows, revocationsUnderWay } from "./revocations.js";
import type { Resource } from "./standing-grants.js";

/** What first ended a run grant. */
export interface GrantEnd {
  readonly cause: "expired" | "closed" | "revoked";
  readonly at: string;
  readonly position: number;
  readonly reason?: string;
  /** The ancestor or credential whose own end took this grant with it. */
  readonly through?: string;
}

export interface RunGrant {
  readonly id: string;
  /** The stack that minted it, by its full name. */
  readonly stack: string;
  readonly principal: string;
  readonly run: string;
  readonly generation: number;
  readonly workspace?: string | undefined;
  readonly nodeClass: NodeClass;
  readonly isolated?: true | undefined;
  readonly sandboxes: readonly Sandbox[];
  /** Sorted: `secret:NAME` for secrets, `use:NAME` for those that its network uses, `lease:NAME`, and capabilities bare. */
  readonly allow: readonly string[];
  readonly ttl: number;
  readonly budget: number;
  readonly spent: number;
  readonly parent?: string | undefined;
  readonly depth: number;
  readonly hasChildren?: true;
  /** It, or an earlier generation, has asked for one. This spares every other grant a look for them as it ends. */
  readonly hasApprovals?: true | undefined;
  /** The grant that a renewal put in its place. */
  readonly renewedAs?: string;
  /** For a renewal: the grant that its chain of renewals began with. */
  readonly first?: string | undefined;
  readonly approved?: { readonly approval: string; readonly until: string } | undefined;
  /** The rule that minted it, and the credential that dispatched that. */
  readonly rule?: string | undefined;
  readonly dispatcher?: string | undefined;
  /** If that rule answered a capability call: the credentials behind the work that called. */
  readonly callers?: readonly string[] | undefined;
  /** It has a network, from files that an operator applied, so its origins must not be internal. */
  readonly byOperator?: true | undefined;
  /** The credential that minted it. An admin's is revoked in `_system`, which ends no grant here. */
  readonly credential?: string | undefined;
  /** The person or workload that minted it. */
  readonly identity?: Identity | undefined;
  /** The key set at its mint. Older ones sign no token for it. */
  readonly keys: string;
  /** Of its mint. */
  readonly position: number;
  readonly issuedAt: number;
  readonly expiresAt: number;
  readonly end?: GrantEnd;
  /** A grant that has ended can still be closed or revoked, so these are apart from `end`. */
  readonly closed?: { readonly at: string; readonly reason: string };
  readonly revokedAt?: string;
}

export interface RunGrantRows {
  /** By id. */
  runGrants: RunGrant;
  /** The newest grant's id, by owning stack and run name. */
  runs: string;
  /** The ids of grants that have not ended, by expiry and id. */
  liveRunGrants: string;
  /** The ids of grants that have not ended, by parent and id. */
  liveChildren: string;
  /** The ids of those that a person or workload minted, by credential, expiry and id. */
  liveSignedInGrants: string;
  /** Likewise, for the other credentials of this ledger. */
  liveMintedGrants: string;
  /** How many grants that have not ended a credential minted, an admin's included. */
  liveGrantCounts: number;
  /** By credential and idempotency key. */
  mintKeys: { readonly grant: string; readonly request: string };
  /** The credential that fetched a token, by the token's id, unless it also minted the grant. */
  tokenFetchers: string;
  /** By credential and grant: it fetched a token for the grant, or dispatched the rule that minted it. */
  fetchedGrants: true;
  /** The credential that dispatched a stack run, by request id, until the run ends. */
  dispatchers: string;
  /** The credentials behind the work that called a capability, by request id, until the run that answers it ends. */
  callers: readonly string[];
}

type Others = ApprovalRows & CredentialRows & LeaseRows & LedgerRows & RetentionRows & StackRows;
type State = StateOf<RunGrantRows>;
type Tables = TablesOf<RunGrantRows & Others>;

const restored = "the ledger was restored";

export function resourceOf(kind: ResourceKind, name: string, verb?: "use"): string {
  return kind === "capability" ? name : `${verb ?? kind}:${name}`;
}

/** The inverse of `resourceOf`. */
export function namedBy(resource: string): Resource {
  const [prefix, name] = resource.split(":");
  if (name === undefined) return { kind: "capability", name: resource };
  if (prefix === "lease") return { kind: "lease", name };
  return prefix === "use" ? { kind: "secret", name, verb: "use" } : { kind: "secret", name };
}

export function resourcesOf(sandboxes: readonly Sandbox[]): string[] {
  const named = new Set<string>();
  for (const sandbox of sandboxes) {
    for (const secret of releasedBy(sandbox)) named.add(resourceOf("secret", secret));
    for (const secret of sandbox.uses ?? []) named.add(resourceOf("secret", secret, "use"));
    for (const source of leasedBy(sandbox)) named.add(resourceOf("lease", source));
    for (const capability of sandbox.capabilities) named.add(capability);
  }
  return [...named].sort();
}

export function runKey(stack: string, run: string): string {
  return keyOf(owningStack(stack), run);
}

/** The grant itself, or the last of the renewals that have taken its place. */
export function latestRenewal(state: State, id: string): RunGrant | undefined {
  let grant = state.runGrants.get(id);
  while (grant?.renewedAs !== undefined) grant = state.runGrants.get(grant.renewedAs);
  return grant;
}

/** Equal for two requests just when they ask for the same thing. */
export function canonicalRequest(request: MintRequest): string {
  return JSON.stringify(request, Object.keys(mintRequest.shape));
}

/** The table that lists a credential's live grants. An admin's is not in this ledger, and has none. */
export function tableOfMinter(
  state: StateOf<CredentialRows>,
  id: string,
): "liveSignedInGrants" | "liveMintedGrants" | undefined {
  const credential = state.credentials.get(id);
  return credential && (credential.identity === undefined ? "liveMintedGrants" : "liveSignedInGrants");
}

/** The credential that acted, itself or through a rule that it dispatched. */
function credentialBehind(state: State, { actor, rid }: LedgerEvent): string | undefined {
  return actor.kind === "rule" ? state.dispatchers.get(rid) : credentialOf(actor);
}

/** The credentials that minted a grant and its ancestors, or set off the rules that did. */
export function credentialsBehind(state: State, grant: RunGrant | undefined): (string | undefined)[] {
  if (grant === undefined) return [];
  const parent = grant.parent === undefined ? undefined : required(state.runGrants, grant.parent);
  return [grant.credential, grant.dispatcher, ...(grant.callers ?? []), ...credentialsBehind(state, parent)];
}

function tallyUnderMinter(tables: Tables, { credential, expiresAt, id }: RunGrant, change: 1 | -1): void {
  if (credential === undefined) return;
  const count = (tables.liveGrantCounts.get(credential) ?? 0) + change;
  if (count === 0) tables.liveGrantCounts.delete(credential);
  else tables.liveGrantCounts.set(credential, count);
  const name = tableOfMinter(tables, credential);
  if (name === undefined) return;
  if (change > 0) tables[name].set(keyOf(credential, expiresAt, id), id);
  else tables[name].delete(keyOf(credential, expiresAt, id));
}

function appliedByOperator(tables: Tables, stack: string): true | undefined {
  return deploymentOf(tables).stacks.find(({ name }) => name === appStack(stack))?.byOperator;
}

function mint(tables: Tables, event: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">): void {
  const { at, actor, data } = event;
  const parent = data.parent === undefined ? undefined : required(tables.runGrants, data.parent);
  const previous = tables.runGrants.get(tables.runs.get(runKey(data.stack, data.run)) ?? "");
  if (previous?.hasApprovals) cancelApprovalsOf(tables, previous, at, previous.id === data.renews);
  const grant: RunGrant = {
    id: data.grant,
    stack: data.stack,
    principal: data.principal,
    run: data.run,
    generation: data.generation,
    workspace: data.workspace,
    nodeClass: data.node_class,
    isolated: data.isolated,
    sandboxes: data.sandboxes,
    allow: resourcesOf(data.sandboxes),
    ttl: data.ttl,
    budget: data.budget,
    spent: 0,
    parent: data.parent,
    depth: parent === undefined ? 0 : parent.depth + 1,
    credential: credentialOf(actor),
    identity: data.identity,
    first: data.renews && (required(tables.runGrants, data.renews).first ?? data.renews),
    approved: data.approved,
    hasApprovals: data.renews === undefined ? undefined : previous?.hasApprovals,
    rule: actor.rule,
    dispatcher: actor.kind === "rule" ? tables.dispatchers.get(event.rid) : undefined,
    callers: actor.kind === "rule" ? tables.callers.get(event.rid) : undefined,
    byOperator: data.sandboxes.some(({ uses }) => uses) ? appliedByOperator(tables, data.stack) : undefined,
    keys: ledgerFacts(tables).keys,
    position: event.position,
    issuedAt: Date.parse(at),
    expiresAt: Date.parse(data.expires_at),
  };
  tables.runGrants.set(grant.id, grant);
  if (data.renews !== undefined)
    tables.runGrants.set(data.renews, { ...required(tables.runGrants, data.renews), renewedAs: grant.id });
  carryLeases(tables, event, data.sandboxes.flatMap(leasedBy));
  tables.runs.set(runKey(grant.stack, grant.run), grant.id);
  tables.liveRunGrants.set(keyOf(grant.expiresAt, grant.id), grant.id);
  const behind = credentialBehind(tables, event);
  if (behind !== undefined && behind !== grant.credential) tables.fetchedGrants.set(keyOf(behind, grant.id), true);
  tallyUnderMinter(tables, grant, 1);
  if (parent !== undefined) {
    tables.runGrants.set(parent.id, { ...parent, spent: parent.spent + grant.budget, hasChildren: true });
    tables.liveChildren.set(keyOf(parent.id, grant.id), grant.id);
  }
  if (data.idempotency_key !== undefined) {
    const key = keyOf(actor.id ?? "", data.idempotency_key);
    tables.mintKeys.set(key, { grant: grant.id, request: canonicalRequest(data) });
  }
}

/** Ends a grant, and with it each descendant that is still live. */
function endRunGrant(tables: Tables, id: string, end: GrantEnd): void {
  const grant = required(tables.runGrants, id);
  tables.runGrants.set(id, {
    // An earlier end replaces this one.
    end,
    ...grant,
    ...(end.cause === "closed" && { closed: { at: end.at, reason: end.reason ?? "" } }),
    ...(end.cause === "revoked" && { revokedAt: end.at }),
  });
  if (grant.end !== undefined) return;

  tables.liveRunGrants.delete(keyOf(grant.expiresAt, id));
  tallyUnderMinter(tables, grant, -1);
  if (grant.parent !== undefined) tables.liveChildren.delete(keyOf(grant.parent, id));
  if (grant.sandboxes.some(({ leases }) => leases)) endLeasesOf(tables, id, end.position);
  // The mint that follows says whether a superseded grant was renewed, and a restore gives its own cause.
  const mayGoOn = end.reason === "superseded" && end.through === undefined;
  if (grant.hasApprovals && !mayGoOn && end.reason !== restored) cancelApprovalsOf(tables, grant, end.at);
  if (!grant.hasChildren) return;
  for (const child of rows(tables.liveChildren, { prefix: under(id) })) {
    endRunGrant(tables, child, { ...end, through: end.through ?? id });
  }
}

export const runGrantTables: Projection<RunGrantRows, Others & RevocationRows> = {
  tables: [
    "runGrants",
    "runs",
    "liveRunGrants",
    "liveChildren",
    "liveSignedInGrants",
    "liveMintedGrants",
    "liveGrantCounts",
    "mintKeys",
    "tokenFetchers",
    "fetchedGrants",
    "dispatchers",
    "callers",
  ],
  folds: {
    RunGrantMinted: mint,
    RunGrantNarrowed: mint,
    ApprovalRequested(tables, { data: { subject } }) {
      const id = subject.kind === "mint" ? grantBehind(subject) : tables.runs.get(runKey(subject.stack, subject.run));
      if (id !== undefined) tables.runGrants.set(id, { ...required(tables.runGrants, id), hasApprovals: true });
    },
    StackRunStarted(tables, { actor, rid }) {
      const dispatcher = credentialOf(actor);
      if (dispatcher !== undefined) tables.dispatchers.set(rid, dispatcher);
    },
    CapabilityCalled(tables, { rid, data }) {
      const fetcher = tables.tokenFetchers.get(data.token_id ?? "");
      const behind = new Set([fetcher, ...credentialsBehind(tables, required(tables.runGrants, data.grant))]);
      tables.callers.set(
        rid,
        [...behind].filter((id) => id !== undefined),
      );
    },
    StackRunEnded(tables, { actor, rid }) {
      if (actor.kind === "run") tables.callers.delete(rid);
      if (credentialOf(actor) !== undefined) tables.dispatchers.delete(rid);
    },
    TokenIssued(tables, event) {
      const { data } = event;
      const fetcher = credentialBehind(tables, event);
      if (fetcher === undefined || fetcher === required(tables.runGrants, data.grant).credential) return;
      tables.tokenFetchers.set(data.token_id, fetcher);
      tables.fetchedGrants.set(keyOf(fetcher, data.grant), true);
    },
    BudgetCharged(tables, { data }) {
      const grant = required(tables.runGrants, data.grant);
      tables.runGrants.set(grant.id, { ...grant, spent: grant.spent + 1 });
    },
    RunGrantClosed(tables, { at, position, data }) {
      endRunGrant(tables, data.grant, { cause: "closed", at, position, reason: data.reason });
    },
    RunGrantRevoked: (tables, { at, position, data }) =>
      endRunGrant(tables, data.grant, {
        cause: "revoked",
        at,
        position,
        ...(data.cause && { reason: data.cause }),
        ...(data.through && { through: data.through }),
      }),
    RunGrantExpired: (tables, { at, position, data }) =>
      endRunGrant(tables, data.grant, { cause: "expired", at, position }),
    LedgerRestored(tables, { at, position }) {
      for (const id of rows(tables.liveRunGrants)) {
        endRunGrant(tables, id, { cause: "revoked", at, position, reason: restored });
      }
    },
    CredentialRevoked(tables, { at, position, data }) {
      const name = tableOfMinter(tables, data.credential);
      // Too many to end in one step are left to the bulk revocation that was started just before.
      const inBulk = revocationsUnderWay(tables).some(({ suspect }) => suspect.minted_by === data.credential);
      for (const id of name === undefined || inBulk ? [] : rows(tables[name], { prefix: under(data.credential) })) {
        endRunGrant(tables, id, { cause: "revoked", at, position, through: data.credential });
      }
    },
  },
};
