import { Audit } from "../audit/audit.js";
import { indexReactor } from "../audit/index-reactor.js";
import { exportDownload } from "../audit/ops/export.js";
import { auditOps } from "../audit/ops/index.js";
import { ledgerOps } from "../audit/ops/proof.js";
import { reportDownload } from "../audit/ops/report.js";
import { PlanHistory } from "../audit/plan-history.js";
import { Scanner } from "../audit/proof/scanner.js";
import { Walks } from "../audit/replay/walks.js";
import { watchWitnesses } from "../audit/witnesses/metrics.js";
import { Witnesses } from "../audit/witnesses/witnesses.js";
import { lapseReactor } from "../features/agents/lapse-reactor.js";
import { agentOps } from "../features/agents/ops.js";
import { approvalExpiryReactor } from "../features/approvals/expiry-reactor.js";
import { approvalOps } from "../features/approvals/ops.js";
import { ApprovalWaiters } from "../features/approvals/waiters.js";
import { parentHandler } from "../features/capabilities/parent-handler.js";

import { Feeds } from "../features/feeds/feeds.js";
import { feedOps } from "../features/feeds/ops.js";

import { revocationReactor } from "../features/grants/bulk-revocations.js";

import { EvidenceGatherer } from "../features/grants/evidence.js";
import { expiryReactor } from "../features/grants/expiry-reactor.js";
import { grantSocketPath } from "../features/grants/grant-socket-path.js";
import { GrantUses } from "../features/grants/grant-uses.js";
import { readmissionReactor } from "../features/grants/readmission-reactor.js";
import type { RunTokenRoutes } from "../features/grants/run-token-routes.js";
import { RunTokens } from "../features/grants/run-tokens.js";
import { Authenticator } from "../features/identity/authentication.js";
import { tokenOps } from "../features/identity/credential-ops.js";
import { peopleDirectory } from "../features/identity/people.js";
import { personOps } from "../features/identity/person-ops.js";
import { SignIns } from "../features/identity/sign-in.js";
import { Issuer } from "../features/issuer/issuer.js";
import { issuerOps } from "../features/issuer/ops.js";
import { Issuing } from "../features/leases/issuing.js";
import { sourceKinds } from "../features/leases/kinds.js";
import { leaseOps } from "../features/leases/ops.js";
import { Revoking } from "../features/leases/revoking.js";
import { Sources } from "../features/leases/sources.js";
import { Sweeping } from "../features/leases/sweeping.js";
import { Network } from "../features/network/network.js";
import { retentionReactor } from "../features/retention/retention-reactor.js";
import { erasureReactor } from "../features/secrets/erasure-reactor.js";
import { secretOps } from "../features/secrets/ops.js";
import { accessOps } from "../features/stacks/access-export.js";
import { dispatchOps } from "../features/stacks/dispatch-op.js";
import { httpHandler } from "../features/stacks/http-handler.js";
import { initOps } from "../features/stacks/init-op.js";
import { stackOps } from "../features/stacks/ops.js";
import { planOps } from "../features/stacks/plan/op.js";
import { StackRuns } from "../features/stacks/stack-runs.js";
import { backupDownload } from "../features/tenants/backup-download.js";
import { keyOps } from "../features/tenants/key-ops.js";
import { tenantOps } from "../features/tenants/ops.js";
import { workspaceHandler } from "../features/workspaces/handler.js";
import { nodeSecrets } from "../features/workspaces/isolation.js";
import { Workspaces } from "../features/workspaces/workspaces.js";
import type { Chassis } from "../runtime/chassis.js";
import type { Downloaded } from "../runtime/download.js";
import { Egress } from "../runtime/egress.js";
import { ledgerOpHandler } from "../runtime/ledger-op-handler.js";
import { type AnyOp, invokeOp, type OpRequest, supply, supplyAll } from "../runtime/op.js";
import { dispatching, type OpHandler } from "../runtime/op-handler.js";
import type { Reactor } from "../runtime/reactors.js";
import { UnrecordedRefusals } from "../runtime/unrecorded-refusals.js";
import type { OpName, OpParams, OpResult } from "./api.js";
import { consoleOps } from "./console/link-op.js";
import { ConsoleSessions } from "./console/sessions.js";
import { forRules, knownOps, ruleFamilies, type schemeParams } from "./rule-ops.js";

export type DownloadName = "ledger/backup" | "ledger/export" | "audit/report";

/** Every feature of one node, each given what it needs. */
export interface Features {
  readonly ops: Readonly<Record<OpName, AnyOp>>;
  readonly downloads: Readonly<Record<DownloadName, AnyOp<undefined, Downloaded>>>;
  readonly reactors: readonly Reactor[];
  readonly authenticator: Authenticator;
  readonly signIns: SignIns;
  readonly issuer: Issuer;
  readonly runTokenRoutes: RunTokenRoutes;
  readonly grantSocket: string | undefined;
  readonly gatherer: EvidenceGatherer;
  readonly uses: GrantUses;
  readonly network: Network;
  readonly approvalWaiters: ApprovalWaiters;
  readonly runs: StackRuns;
  readonly workspaces: Workspaces;
  readonly audit: Audit;
  readonly feeds: Feeds;
  readonly consoleSessions: ConsoleSessions;
  /** Calls an op with no listener in between. */
  call<Name extends OpName>(name: Name, params: OpParams<Name>, request: OpRequest): Promise<OpResult<Name>>;
}

type Node = Pick<Chassis, "settings" | "log" | "clock" | "storage" | "tenants" | "metrics" | "rates" | "stopping">;

/** The one place where features meet. It starts nothing. */
export function wireFeatures({ settings, log, clock, storage, tenants, metrics, rates, stopping }: Node): Features {
  // Rules call ops, and ops run rules, so the handlers are filled in once both exist.
  const handlers = new Map<string, OpHandler>();
  const callOp = dispatching(handlers);

  const egress = new Egress(settings.allowEgress);
  const issuer = new Issuer(settings.issuerUrl);
  const unrecorded = new UnrecordedRefusals();
  const tokens = new RunTokens(tenants);
  const gatherer = new EvidenceGatherer({ callOp, stopping, timeoutMs: settings.grantDecideTimeout });
  const sources = new Sources(sourceKinds, { settings, stopping, issuer }, egress);
  const leasing = { sources, shared: storage.shared, metrics, log, stopping };
  const revoking = new Revoking(leasing);
  const uses = new GrantUses(gatherer, new Issuing(leasing), (outcome) => metrics.requests.inc({ outcome }));
  const idleMs = settings.networkIdleTimeout;
  const network = new Network({ uses, idleMs, operatorLookup: egress.lookup, stopping, log });
  const runs = new StackRuns({ callOp, stopping, webTraceMax: settings.webTraceMax });
  const { folder, storeUrl, master } = storage;
  const grantSocket = grantSocketPath(settings, folder.root);
  const workspaces = new Workspaces(settings.allowLocalWorkspace || settings.allowIsolatedWorkspace, {
    hidden: settings.allowIsolatedWorkspace ? nodeSecrets(settings) : undefined,
    folder: folder.workspaces,
    grantSocket,
    uses,
    network,
    log,
  });
  const audit = new Audit({ storeUrl, master, folder: folder.projections });
  const feeds = new Feeds({
    batchOf: ({ ledger }, asked) => audit.ask(ledger, "feedBatch", asked),
    positionFrom: async ({ ledger, clock }, from) => (await audit.ask(ledger, "range", { from }, clock())).first,
    tenants: () => tenants.open,
    registry: metrics.registry,
    shared: storage.shared,
    egress,
    log,
    stopping,
  });
  const witnesses = new Witnesses({ egress, stopping, log });
  watchWitnesses(metrics.registry, () =>
    tenants.open.flatMap((tenant) => (tenant.ledger.fault ? [] : witnesses.lastSeen(tenant))),
  );
  const history = {
    witnesses,
    audit,
    people: peopleDirectory,
    scanner: new Scanner(storage, stopping),
    walks: new Walks(storage),
    tenants,
    unrecorded,
    stopping,
  };
  const approvalWaiters = new ApprovalWaiters(stopping);
  const consoleSessions = new ConsoleSessions(tenants, clock);

  const ops: Features["ops"] = {
    ...supplyAll(ruleFamilies, settings),
    ...secretOps,
    ...supplyAll({ ...stackOps, ...initOps }, knownOps),
    ...supplyAll(planOps, { knownOps, history: new PlanHistory(audit, history.walks), stopping }),
    ...personOps,
    ...supplyAll(approvalOps, approvalWaiters),
    ...accessOps,
    ...supplyAll(leaseOps, revoking),
    ...supplyAll(feedOps, feeds),
    ...supplyAll(dispatchOps, runs),
    ...supplyAll({ ...tenantOps, ...tokenOps, ...keyOps }, tenants),
    ...supplyAll(issuerOps, issuer),
    ...supplyAll(agentOps, tokens),
    ...supplyAll({ ...auditOps, ...ledgerOps }, history),
    ...supplyAll(consoleOps, consoleSessions),
  };
  const downloads: Features["downloads"] = {
    "ledger/backup": supply(backupDownload, { storage, stopping }),
    "ledger/export": supply(exportDownload, history),
    "audit/report": supply(reportDownload, history),
  };
  const http = httpHandler(egress);
  const schemes: Record<keyof typeof schemeParams, OpHandler> = {
    "workspace://": workspaceHandler(workspaces),
    "cap://": parentHandler(settings.parentUrl),
    "http://": http,
    "https://": http,
  };
  for (const [scheme, handler] of Object.entries(schemes)) handlers.set(scheme, handler);
  for (const [name, op] of forRules(ops)) handlers.set(`txco://${name}`, ledgerOpHandler(tenants, name, op));

  return {
    ops,
    downloads,
    reactors: [
      expiryReactor,
      revocationReactor(stopping),
      readmissionReactor(),
      approvalExpiryReactor,
      lapseReactor,
      erasureReactor,
      revoking,
      new Sweeping(leasing),
      issuer.keys.reactor,
      retentionReactor,
      indexReactor(audit),
      feeds.reactor,
      witnesses.reactor,
    ],
    authenticator: new Authenticator(tenants),
    signIns: new SignIns({ tenants, egress, unrecorded, metrics, log, stopping }),
    issuer,
    runTokenRoutes: { tokens, rates, metrics, log },
    grantSocket,
    gatherer,
    uses,
    network,
    runs,
    workspaces,
    audit,
    feeds,
    consoleSessions,
    approvalWaiters,
    call: (name, params, request) =>
      invokeOp(tenants, name, ops[name], params, request) as Promise<OpResult<typeof name>>,
  };
}
