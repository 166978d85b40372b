import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import { admitCall, open } from "../../../src/features/grants/grant-uses.js";
import { masterKeyFrom } from "../../../src/keys/master-key.js";
import { asRefused, invokeOp } from "../../../src/runtime/op.js";
import { settingsSchema } from "../../../src/runtime/settings.js";
import { Tenants } from "../../../src/runtime/tenants.js";
import { ops } from "../../../src/server/features.js";
import { createLog } from "../../../src/server/log.js";
import { FaultyLink } from "./faulty-link.js";

export const tenantName = "default";
const master = masterKeyFrom(Buffer.alloc(32, 7));
const log = createLog("silent");
// The real time limit must not run out on a busy machine: the model could not know of it.
const settings = settingsSchema.parse({ grantDecideTimeout: "10m" });
const metrics = { watch() {}, ledgerStopped() {} };

/** The real tenants, ledgers, state files and ops of one node, with no listener and no timer. */
export class Node {
  /** What this node's clock is ahead of the world's. */
  skewMs = 0;
  clock = () => this.world.now + this.skewMs;
  #heads = new Map();
  #projections;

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
    const { store, dice, count, refusalWindowMs, decided } = this.world;
    const heads = {
      read: (tenant) => this.#heads.get(tenant),
      write: async (tenant, head) => void (link.severed || this.#heads.set(tenant, head)),
      tenants: () => [...this.#heads.keys()],
    };
    const link = new FaultyLink(store, dice, count);
    // Turn-taking between nodes runs on real timers and only saves conflicts, which are wanted here.
    const storage = { folder: { projections: this.#projections }, store: link, shared: false, master, heads };
    const { clock } = this;
    const tenants = new Tenants({ storage, log, metrics, clock, node: `nod_${this.index}`, refusalWindowMs });
    const stopping = new AbortController().signal;
    this.chassis = { settings, log, clock, storage, tenants, stopping, workspaces: { opened() {} } };
    this.link = link;
    await tenants.start();
    this.tenant = await tenants.get(tenantName);
    witnessDecisions(this.tenant.ledger, decided);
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
    this.link.severed = true;
    await this.chassis.tenants.close();
  }

  async perform({ op, params, actor, rid }) {
    const { chassis, tenant } = this;
    const caller = { actor, rid };
    try {
      if (op in ops) return await invokeOp(ops[op], params, { chassis, tenant: tenantName, caller });
      const { grant, exec, sandboxes, name } = params;
      const [presenter, presentation] = [
        { chassis, tenant, caller },
        { grant, via: exec ? "exec" : "http", exec },
      ];
      if (op === "call") return await admitCall(presenter, presentation, name, {});
      const { env, ...outcome } = await open(presenter, { presentation, sandboxes });
      const values = env && [...env].map(([variable, value]) => [variable, value.reveal().toString("base64")]);
      return { ...outcome, env: values && Object.fromEntries(values) };
    } catch (error) {
      const refused = asRefused(error);
      if (refused === undefined) throw error;
      return { error: refused.code, message: refused.message };
    }
  }
}

/** Reports when, and after how many events, the writer decides each command. It changes no decision. */
function witnessDecisions(ledger, decided) {
  const submit = ledger.submit.bind(ledger);
  let [batch, position] = [undefined, 0];
  const witnessed = (rid, decide) => (state, context) => {
    // Each batch draws ids with a function of its own.
    if (context.newId !== batch) [batch, position] = [context.newId, ledger.size];
    const decision = decide(state, context);
    decided(rid, { position, events: decision.events.length, now: context.now });
    position += decision.events.length;
    return decision;
  };
  ledger.submit = (caller, decide, sealed) => submit(caller, witnessed(caller.rid, decide), sealed);
}
