import { tenantStack } from "../spec/files.js";
import { drawSandbox, sandboxFile, sandboxNames, secretNames } from "./stacks.js";

export const handles = ["ana", "bo", "kim"];
export const idpGroups = ["eng", "ops"];
/** The tenant seldom has a secret of this name, so an editor may set it. */
export const ownSecretName = "DELTA";
/** Those that each stack may declare. `service:d` comes only from a file, and moves between a stack and its slot. */
const principalsOf = { web: ["service:a", "service:b", "service:d"], "web/canary": ["service:d"], jobs: ["service:c"] };
/** Declaring or dropping these takes more changes than fit one commit, so they are staged. */
const fleet = Array.from({ length: 45 }, (_, index) => `service:fleet-${index}`);
const allSandboxes = [...sandboxNames, "own"];

const workloads = [
  { issuer: "ci", claims: { repo: "1" } },
  { issuer: "ci", claims: { repo: "1", ref: "main" } },
  { issuer: "ci", claims: { repo: ["1", "2"], ref: "feature/*" } },
  { issuer: "ci", claims: { repo: "2", team: "ops" } },
  { issuer: "ci", claims: { repo: "2", unrecorded: "true" } },
  { issuer: "cluster", claims: { repo: "2" } },
];

/** A job's recorded claims. `team` is a list. */
export function drawClaims(dice) {
  const claims = [
    ["repo", dice.mostly("1", 40, ["2", "2", "3"])],
    ["ref", dice.mostly("main", 40, ["feature/x", "mainline"])],
    ...["dev", "ops"].filter(() => dice.percent(50)).map((team) => ["team", team]),
  ];
  return claims.map(([name, value]) => ({ name, value }));
}

/** Draws `TENANT.yaml` and the stacks that have an `ACCESS.yaml`, and small edits of those in force. */
export class AccessFiles {
  constructor(
    readonly dice,
    readonly model,
    readonly now,
  ) {}

  #some(items, chance) {
    return items.filter(() => this.dice.percent(chance));
  }

  #pull() {
    return this.dice.mostly("any", 25, ["reviewed", "reviewed", "none"]);
  }

  #pulls(names) {
    return Object.fromEntries(this.#some(names, 90).map((name) => [name, this.#pull()]));
  }

  /** Now and then someone who does not exist, or not yet. */
  #who() {
    const { dice } = this;
    return dice.weighted([
      [3, () => ({ person: dice.mostly(dice.pick(handles), 3, ["late", "guest-0"]) })],
      [4, () => ({ group: dice.mostly(dice.pick(["devs", "sso"]), 1, ["nobody"]) })],
      [4, () => ({ workload: dice.pick(workloads) })],
    ])();
  }

  #until() {
    const { dice } = this;
    const time = new Date(this.now() + dice.pick([3, 10, 30, 300]) * 1000).toISOString();
    return dice.percent(25) ? time.slice(0, 10) : time;
  }

  #entry(sandboxes) {
    const { dice } = this;
    return {
      ...this.#who(),
      ...(dice.percent(45) && { sandboxes: this.#some(sandboxes, 55) }),
      ...(dice.percent(30) && { ttl: dice.pick([30, 120]) }),
      ...(dice.percent(30) && { budget: dice.pick([5, 12]) }),
      ...(dice.percent(60) && { node_class: "reviewed" }),
      ...(dice.percent(20) && { until: this.#until() }),
    };
  }

  #principal() {
    const sandboxes = this.#some(allSandboxes, 90);
    return { sandboxes, actors: Array.from({ length: 3 + this.dice.below(3) }, () => this.#entry(sandboxes)) };
  }

  #issuer(name, url = `https://${name}.example.com`) {
    const { dice } = this;
    const kind = name === "sso" ? { people: true, client_id: "txco" } : { audience: "txco" };
    return { url, ...kind, sign_ins_per_token: dice.pick([1, 2, 100]), session_ttl: dice.pick([20, 120, 900, 900]) };
  }

  /** Each draws one part of `TENANT.yaml`. */
  #tenantParts() {
    const { dice } = this;
    return {
      issuers: () => Object.fromEntries(["ci", "cluster", "sso"].map((name) => [name, this.#issuer(name)])),
      groups: () => ({
        devs: { members: this.#some(handles, 65) },
        sso: { issuer: "sso", idp_group: dice.pick(idpGroups), members: this.#some(handles, 10) },
      }),
      roles: () => ({
        auditor: dice.percent(60) ? [this.#who()] : [],
        operator: dice.percent(50) ? [this.#who()] : [],
      }),
      pull: () => this.#pulls(secretNames),
      retention: () => ({
        notebooks: dice.pick(["2s", "60s", "forever"]),
        evidence: dice.pick(["5s", "600s", "forever"]),
      }),
    };
  }

  /** The file in force with one part drawn again, or a whole one. */
  tenant() {
    const { dice } = this;
    const { stacks, tenant: inForce } = this.model.access.files;
    const parts = Object.entries(this.#tenantParts());
    const redrawn = stacks[tenantStack] ? [dice.pick(parts)] : parts;
    const tenant = {
      ...structuredClone(inForce),
      ...Object.fromEntries(redrawn.map(([part, draw]) => [part, draw()])),
    };
    const moved = stacks[tenantStack] && dice.percent(10) && dice.pick(Object.keys(tenant.issuers));
    if (moved) tenant.issuers[moved] = this.#issuer(moved, `https://${moved}.example.net`);
    return { "TENANT.yaml": JSON.stringify(tenant) };
  }

  /** A whole stack. */
  stack(name) {
    const sandboxes = [
      ...sandboxNames.map((sandbox) => drawSandbox(this.dice, sandbox)),
      sandboxFile("own", { env: { H: ownSecretName } }),
    ];
    const declared = principalsOf[name].filter((principal) => principal !== "service:d");
    const principals = Object.fromEntries(declared.map((principal) => [principal, this.#principal()]));
    const access = { principals, pull: this.#pull(), editors: [this.#who(), this.#who()] };
    return { ...Object.fromEntries(sandboxes), "ACCESS.yaml": JSON.stringify(access) };
  }

  /** The stack in force, with its access changed in place by `edit`. */
  #edited(name, edit) {
    const files = this.model.access.files.stacks[name];
    const whole = files?.["ACCESS.yaml"] ? files : this.stack(name);
    const access = JSON.parse(whole["ACCESS.yaml"]);
    edit(access);
    return { ...whole, "ACCESS.yaml": JSON.stringify(access) };
  }

  /** One edit. `aim` is a run grant of the stack, whose own entries are then the ones that change. */
  edit(name, aim?) {
    const { dice } = this;
    const { files } = this.model.access;
    if (dice.percent(aim ? 35 : 15)) {
      const redrawn = this.#some(sandboxNames, 60).map((sandbox) => drawSandbox(dice, sandbox));
      return { ...this.#edited(name, () => {}), ...Object.fromEntries(redrawn) };
    }
    return this.#edited(name, (access) => {
      const which = aim?.principal ?? dice.pick(principalsOf[name]);
      const principal = access.principals[which];
      if (!principal) return void Object.assign(access.principals, { [which]: this.#principal() });
      const { actors, sandboxes } = principal;
      const aimed = actors.filter((entry) => (aim ? files.names(entry, aim.caller) : dice.percent(30)));
      const each = (change) => () => aimed.map((entry) => Object.assign(entry, change()));
      dice.weighted([
        [
          4,
          () =>
            actors.splice(
              0,
              actors.length,
              ...actors.filter((entry) => !aimed.includes(entry)),
              this.#entry(sandboxes),
            ),
        ],
        [aim ? 5 : 1, each(() => ({ until: this.#until() }))],
        [1, each(() => ({ until: undefined }))],
        [1, each(() => dice.pick([{ ttl: 30 }, { budget: 5 }, { node_class: "unreviewed" }]))],
        [1, each(() => ({ sandboxes: this.#some(sandboxes, 55) }))],
        [2, () => Object.assign(access.principals, { [which]: this.#principal() })],
        [which === "service:d" ? 6 : 1, () => delete access.principals[which]],
        [
          aim ? 0 : 3,
          () =>
            Object.assign(access, { pull: dice.pick([this.#pull(), this.#pulls([...secretNames, ownSecretName])]) }),
        ],
        [aim ? 0 : 2, () => Object.assign(access, { editors: [this.#who(), this.#who()] })],
      ])();
    });
  }

  /** `jobs` with its fleet declared or dropped. */
  withFleetToggled() {
    return this.#edited("jobs", ({ principals }) => {
      const declared = fleet[0] in principals;
      for (const name of fleet) principals[name] = declared ? undefined : { sandboxes: allSandboxes };
    });
  }

  /** `web`, declaring a principal that `jobs` manages. */
  trespassing() {
    return this.#edited("web", ({ principals }) => Object.assign(principals, { "service:c": this.#principal() }));
  }
}
