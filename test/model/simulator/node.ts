import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parse } from "dotenv";
import { issueToken } from "../../../src/commands/grants/run-grants.js";
import { shownBytesMax } from "../../../src/events/approvals.js";
import { handOverOp } from "../../../src/features/grants/run-grant-ops.js";
import { createCredential } from "../../../src/features/identity/issue-credential.js";
import { planOps } from "../../../src/features/stacks/plan/op.js";
import { masterKeyFrom } from "../../../src/keys/master-key.js";
import { readSealed } from "../../../src/ledger/sealed-values.js";
import { ledgerReactors } from "../../../src/runtime/ledger-reactors.js";
import { asRefused, invokeOp, supply } from "../../../src/runtime/op.js";
import { settingsSchema } from "../../../src/runtime/settings.js";
import { Tenants } from "../../../src/runtime/tenants.js";
import { wireFeatures } from "../../../src/server/features.js";
import { createLog } from "../../../src/server/log.js";
import { knownOps } from "../../../src/server/rule-ops.js";
import { FaultyLink } from "./faulty-link.js";
import { signInUnverified } from "./sign-in.js";
import { witnessDecisions, witnessRuleRuns } from "./witness.js";

export const tenantName = "default";
const master = masterKeyFrom(Buffer.alloc(32, 7));
const log = createLog("silent");
// The real time limit must not run out on a busy machine: the model could not know of it.
const settings = settingsSchema.parse({ grantDecideTimeout: "10m" });
const metrics = {
  registry: { registerMetric() {} },
  watch() {},
  ledgerStopped() {},
  requests: { inc() {} },
  signIns: { inc() {} },
  leases: { inc() {} },
  reactorFailures: { inc() {} },
};
// Signing runs on other threads, whose timing no seed fixes.
const unsignedHandOver = { ...handOverOp, run: ({ id }, context) => context.submitAsStack(issueToken(id, "handover")) };
// The audit index's thread cannot reach a store in memory, so a plan here sees no past releases.
const planOp = supply(planOps["stack/plan"], { knownOps, history: { releasesSince: async () => [] } });

/** The real tenants, ledgers, state files and ops of one node, with no listener and no timer. */
export class Node {
  /** What this node's clock is ahead of the world's. */
  skewMs = 0;
  clock = () => this.world.now + this.skewMs;
  #heads = new Map();
  #projections;
  #stopping;

  constructor(
    readonly index,
    readonly world,
  ) {
    this.#projections = this.#newFolder();
  }

  #newFolder() {
    return mkdtempSync(join(this.world.folder, "node-"));
  }

  async start() {
    const { store, dice, count, refusalWindowMs, decided, ruleRunBegan, leasing, nodes, withFeeds } = this.world;
    const heads = {
      read: (tenant) => this.#heads.get(tenant),
      write: async (tenant, head) => void (link.severed || this.#heads.set(tenant, head)),
      tenants: () => [...this.#heads.keys()],
    };
    const link = new FaultyLink(store, dice, count);
    // Turn-taking between nodes runs on real timers and only saves conflicts, which are wanted here.
    const folder = { root: this.#projections, projections: this.#projections };
    const storage = { folder, store: link, shared: false, master, heads };
    const { clock } = this;
    const tenants = new Tenants({ storage, log, metrics, clock, node: `nod_${this.index}`, refusalWindowMs });
    this.#stopping = new AbortController();
    const stopping = this.#stopping.signal;
    leasing?.connect(stopping, link);
    // Only a node that knows of others claims a feed, or waits for a lease that is being made elsewhere.
    const known = { ...storage, shared: Boolean(leasing || withFeeds) && nodes.length > 1 };
    this.features = wireFeatures({ settings, log, clock, storage: known, tenants, metrics, stopping });
    witnessRuleRuns(this.features.gatherer, ruleRunBegan);
    this.tenants = tenants;
    this.link = link;
    await tenants.start();
    this.tenant = await tenants.get(tenantName);
    this.system = await tenants.system();
    for (const { name, ledger } of tenants.open) {
      witnessDecisions(ledger, (caller, place, submit) => {
        const systemSize = ledger === this.system.ledger ? place.position : this.system.ledger.size;
        decided(caller, { ...place, ledger: name, now: clock(), systemSize }, submit);
      });
    }
  }

  /** Makes an admin credential as a first start does, and answers its id. */
  async firstAdmin() {
    const { system } = this;
    return (await createCredential(system, system.ledger.ownCaller(), { terms: { role: "admin" } })).credential.id;
  }

  async unseal(ref) {
    return (await readSealed(this.tenant.ledger, ref))?.reveal().toString();
  }

  async sync() {
    for (const { ledger } of this.tenants.open) await ledger.sync();
  }

  /** One turn of each reactor, but for two: the audit index's thread cannot reach a store in memory, and no witness is drawn. */
  async react() {
    const reactors = [...ledgerReactors, ...this.features.reactors].filter(
      ({ name }) => name !== "audit_index" && name !== "witnesses",
    );
    for (const tenant of this.tenants.open) for (const reactor of reactors) await reactor.work(tenant);
  }

  /** Starts again from the state files as they are on disk, or from none. Whatever was only in memory is lost. */
  async restart(keepsState: boolean) {
    const old = this.#projections;
    this.#projections = this.#newFolder();
    if (keepsState) cpSync(old, this.#projections, { recursive: true });
    await this.stop();
    rmSync(old, { recursive: true });
    await this.start();
  }

  async stop() {
    if (this.link) this.link.severed = true;
    this.#stopping?.abort();
    await this.tenants?.close();
  }

  async perform(step) {
    try {
      return await this.#carryOut(step);
    } catch (error) {
      const refused = asRefused(error);
      if (refused === undefined) throw error;
      return { error: refused.code, message: refused.message, rid: refused.rid, approval: refused.approval };
    }
  }

  async #carryOut({ op, params, actor, rid }) {
    const { features, tenants, tenant } = this;
    const caller = { actor, rid };
    if (op === "sign-in") return signInUnverified(tenant, caller, params);
    if (op === "stack/plan") return invokeOp(tenants, op, planOp, params, { tenant: tenantName, caller });
    if (op in features.ops) return features.call(op, params, { tenant: tenantName, caller });
    if (op === "token") return invokeOp(tenants, op, unsignedHandOver, params, { tenant: tenantName, caller });

    const { grant, token_id, exec, sandboxes, name, input = {} } = params;
    const presentation = { grant, token_id, via: exec ? "exec" : "http", exec };
    if (op === "call") return features.uses.call({ tenant, caller }, presentation, name, input);
    if (op === "use") {
      const { origin, method, path, body = "" } = params;
      const cargo = async () => (body.length > shownBytesMax ? "too_large" : { path, headers: [], body: btoa(body) });
      const used = await features.uses.use({ tenant, caller }, presentation, { origin, method, path }, { cargo });
      const { status, reason, approval, secret } = used;
      return { status, reason, approval, sent: secret?.reveal().toString("base64") };
    }
    const outcome = await features.uses.open({ tenant, caller }, presentation, sandboxes);
    return outcome.status === "released" ? asPlainData(outcome) : outcome;
  }
}

function asPlainData({ status, env, values, files, dotenv }) {
  const each = (entries, convert) => Object.fromEntries([...entries].map(([key, value]) => [key, convert(value)]));
  const encoded = (secret) => secret.reveal().toString("base64");
  return {
    status,
    env: each(env, encoded),
    values: each(values, (bytes) => bytes.toString("base64")),
    files: each(files, encoded),
    dotenv: each(dotenv, (file) => each(Object.entries(parse(file.reveal())), btoa)),
  };
}
