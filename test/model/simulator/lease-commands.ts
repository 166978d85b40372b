import { databaseKind, tokenKind } from "../spec/leases.js";
import { appOf } from "../spec/refusal.js";
import { admin } from "./callers.js";
import { appStacks, homeOf, principals, sandboxFile } from "./stacks.js";

const sourceNames = ["orders", "stock", "cloud"];
/** `SPARE` is now a source's manager, and now a secret that a sandbox names. */
const managerNames = ["MANAGER", "SPARE"];
const resources = [...sourceNames.map((name) => ({ kind: "lease", name })), { kind: "secret", name: "SPARE" }];

/** They take the place of sandboxes that every kind of caller already asks for. */
const sandboxDrafts = {
  one: [
    { env: { A: "lease:orders" } },
    { env: { A: "lease:orders", Z: "ALPHA" }, dotenv: "conf/run.env" },
    { env: { A: "lease:orders" }, files: { "conf/key": "lease:orders" } },
  ],
  two: [
    { env: { C: "lease:orders", D: "lease:stock" } },
    { env: { C: "lease:stock" }, files: { $D: "lease:cloud" } },
    { env: { C: "BETA" }, files: { $D: "lease:cloud" } },
  ],
  twice: [
    { env: { E: "lease:stock", F: "lease:stock", G: "ALPHA" } },
    { env: { E: "lease:orders", F: "lease:cloud" } },
  ],
};

/** Draws edits of sources and their managers, and commands that are aimed at grants which have leases. */
export class LeaseCommands {
  constructor(
    readonly dice,
    readonly model,
    readonly callers,
    readonly grants,
    readonly accessFiles,
  ) {}

  /** Each is drawn once the round before it is over. */
  *setUp() {
    yield [
      ...managerNames.map((name) => this.setManager(name)),
      ...principals.flatMap((principal) => resources.map((one) => this.#put(principal, one))),
    ];
    yield [admin("secret/policy", { name: "SPARE", pull: "any" }), ...appStacks.map((stack) => this.declare(stack))];
  }

  choices() {
    const { dice, grants } = this;
    const crashing = (chance, command) => command && { ...command, crashes: dice.percent(chance) };
    const unstored = managerNames.filter((name) => !this.model.access.secretFor(undefined, name));
    const bare = appStacks.filter((stack) => !this.model.access.files.sourceOf(stack, "orders"));
    return [
      [700, () => crashing(2, this.open())],
      [260, () => this.mint()],
      [150, () => crashing(2, this.onHolder("delegate/renew"))],
      [100, () => crashing(12, this.onHolder(dice.pick(["delegate/close", "delegate/revoke"])))],
      [120, () => this.editUnderHolder()],
      [30, () => this.mintAgain()],
      [40, () => this.revokeMinter()],
      [100, () => this.raced()],
      [60, () => this.#put(dice.pick(principals), dice.pick(resources))],
      [3, () => grants.onPrincipal("grant/revoke", dice.pick(resources))],
      [bare.length > 0 ? 100 : 20, () => this.declare(dice.pick(bare) ?? dice.pick(appStacks))],
      [16, () => this.remove()],
      [45, () => this.promoteSpare()],
      [unstored.length > 0 ? 200 : 20, () => this.setManager(dice.pick(unstored) ?? dice.pick(managerNames))],
      [1, () => this.setManager("MANAGER", "jobs")],
      [8, () => admin("secret/revoke", { name: dice.mostly("MANAGER", 25, ["SPARE"]) })],
      [2, () => admin("secret/revoke", { name: "MANAGER", fall_back: true }, "jobs")],
    ];
  }

  #put(principal, resource) {
    return admin("grant/put", { principal, ...resource }, homeOf[principal]);
  }

  /** A new password, and at times another server. */
  setManager(name, stack?) {
    const { dice } = this;
    const value = `${dice.pick(["east", "west"])} password-${dice.below(2 ** 32)}`;
    return admin("secret/set", { name, value_base64: btoa(value) }, stack);
  }

  #source(name, managerName) {
    const { dice } = this;
    const group = dice.pick(["readers", "writers"]);
    const manager = `secret:${managerName}`;
    const kind = name === "cloud" ? { [tokenKind]: { group } } : { [databaseKind]: { manager, group } };
    const pull = dice.mostly("any", 15, ["reviewed", "reviewed", "none", undefined]);
    return [`SOURCES/${name}.yaml`, JSON.stringify({ ...kind, pull })];
  }

  #apply(stack, files) {
    return this.callers.asAdmin("stack/apply", { stacks: { [stack]: files }, overwrite_drift: true });
  }

  /** The stack in force, with its sources and some of its sandboxes drawn again. */
  #edited(stack, manager = this.dice.mostly("MANAGER", 5, ["SPARE"])) {
    const { dice } = this;
    const spare = dice.percent(manager === "SPARE" ? 10 : 25) ? [sandboxFile("twice", { env: { E: "SPARE" } })] : [];
    const drawn = [
      ...sourceNames.map((name) => this.#source(name, manager)),
      ...Object.entries(sandboxDrafts).map(([name, drafts]) => sandboxFile(name, dice.pick(drafts))),
      ...spare,
    ];
    return { ...this.model.access.files.stacks[stack], ...Object.fromEntries(drawn) };
  }

  declare(stack) {
    return this.#apply(stack, this.#edited(stack));
  }

  /** The stacks of one apply, for a plan. */
  edit() {
    const stack = this.dice.pick(appStacks);
    return { [stack]: this.#edited(stack) };
  }

  /** A secret that a live grant names becomes a manager. */
  promoteSpare() {
    const names = ({ resources: named }) => named.includes("secret:SPARE");
    const grant = this.model.grants.recent.find((one) => this.#usable(one) && names(one));
    if (!grant) return undefined;
    const stack = appOf(grant.stack);
    const open = { op: "open", params: { grant: grant.id, sandboxes: ["twice"] }, actor: { kind: "run" } };
    return [this.#apply(stack, this.#edited(stack, "SPARE")), { ...open, turnsMax: 60 }];
  }

  /** A source that has a lease. Now and then the sandboxes still name it, which is a mistake. */
  remove() {
    const { grant, source } = this.dice.pick([...this.model.leases.open]) ?? {};
    if (!grant) return undefined;
    const stack = appOf(grant.stack);
    const { [`SOURCES/${source}.yaml`]: _, ...files } = this.model.access.files.stacks[stack] ?? {};
    const named = this.dice.percent(25) ? `lease:${source}` : "secret:ALPHA";
    const rest = Object.entries(files).map(([path, text]) => [path, text.replaceAll(`lease:${source}`, named)]);
    return this.#apply(stack, Object.fromEntries(rest));
  }

  #terms() {
    const { dice } = this;
    const allow = Object.keys(sandboxDrafts).filter((name) => name === "one" || dice.percent(60));
    return { allow, ttl: dice.pick([5, 30, 600]), node_class: dice.mostly("reviewed", 20, [undefined]) };
  }

  mint() {
    return this.grants.onPrincipal("delegate/mint", { ...this.#terms(), run: `run-${this.dice.below(40)}` });
  }

  /** Any other mint of a run's name is no renewal. */
  mintAgain() {
    const { stack, principal, run } = this.#holder() ?? {};
    return run && this.callers.as(stack, "delegate/mint", { ...this.#terms(), principal, run });
  }

  #usable = ({ end, spent, budget, expiresAt }) => !end && spent < budget && this.callers.now() < expiresAt;

  #holders() {
    return [...this.model.leases.open].map(({ grant }) => grant).filter(this.#usable);
  }

  #holder() {
    return this.dice.pick(this.#holders());
  }

  #wanting() {
    const names = ({ resources: named }) => named.some((one) => /^lease:|SPARE/.test(one));
    const wanting = this.model.grants.recent.filter((grant) => this.#usable(grant) && names(grant));
    return (this.dice.percent(40) && wanting.findLast(({ caller }) => caller)) || this.dice.pick(wanting);
  }

  open(grant = (this.dice.percent(30) && this.#holder()) || this.#wanting()) {
    if (!grant) return undefined;
    const names = Object.keys(grant.sandboxes).filter((name) => name in sandboxDrafts);
    const sandboxes = [...new Set(Array.from({ length: this.dice.mostly(1, 20, [2]) }, () => this.dice.pick(names)))];
    return { op: "open", params: { grant: grant.id, sandboxes }, actor: { kind: "run" } };
  }

  /** On a grant that has a lease, or on its parent. */
  onHolder(op) {
    const holder = this.#holder();
    const grant = (this.dice.percent(30) && holder?.parent) || holder;
    return grant && this.callers.as(grant.stack, op, { id: grant.id }, grant);
  }

  /** Changes the entries that admit the person or workload who has a lease. */
  editUnderHolder() {
    const grant = this.dice.pick(this.#holders().filter(({ caller }) => caller));
    const stack = grant && appOf(grant.stack);
    if (!grant || this.model.access.files.principal(grant.principal)?.stack !== stack) return undefined;
    return [this.#apply(stack, this.accessFiles.edit(stack, grant)), { ...this.open(grant), turnsMax: 60 }];
  }

  revokeMinter() {
    const { credentials, leases } = this.model;
    const minters = [...leases.open].flatMap(({ grant }) => credentials.bounding(grant.credential) ?? []);
    const id = this.dice.pick(minters)?.id;
    if (!id) return undefined;
    return this.dice.percent(70) ? admin("token/revoke", { id }) : admin("delegate/contain", { credential: id });
  }

  /** The grant is renewed or ends, or loses a standing grant, at about the time that its lease is being made. */
  raced() {
    const { dice } = this;
    const grant = this.#wanting();
    if (!grant) return undefined;
    const { id, stack, principal } = grant;
    const change = dice.percent(20)
      ? admin("grant/revoke", { principal, kind: "lease", name: "orders" }, stack)
      : admin(dice.pick(["delegate/renew", "delegate/revoke"]), { id }, stack);
    return [this.open(grant), { ...change, turnsMax: 25 }];
  }
}
