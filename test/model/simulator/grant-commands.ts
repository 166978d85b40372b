import {
  capabilityNames,
  drawCapabilities,
  drawGrantRules,
  drawSandboxes,
  sandboxNames,
  secretNames,
} from "./stacks.js";

const homeOf = { "service:a": "web", "service:b": "web", "service:c": "jobs" };
const principals = Object.keys(homeOf);
const appStacks = ["web", "web/canary", "jobs"];
const stacks = [...appStacks, "web/_mail"];
const resources = [
  ...secretNames.map((name) => ({ kind: "secret", name })),
  ...capabilityNames.map((name) => ({ kind: "capability", name })),
];
const unknownGrant = "rgr_00000000000000000000000000";

export const admin = (op, params, stack?) => ({ op, params, actor: { kind: "admin", stack } });

/** Draws commands about grants. It looks at the model, so that most of them are valid. */
export class GrantCommands {
  constructor(
    readonly dice,
    readonly model,
  ) {}

  /** Enough for releases to begin at once. Each list is a round. */
  setUp() {
    return [
      [
        this.apply("services", drawCapabilities),
        ...appStacks.map((stack) => this.apply(stack, drawSandboxes)),
        ...secretNames.map((name) => this.setSecret(name)),
        ...principals.map((principal) => admin("principal/create", { principal }, homeOf[principal])),
      ],
      [
        ...secretNames.map((name) => admin("secret/policy", { name, pull: "any" })),
        ...principals.flatMap((principal) =>
          resources.map((resource) => admin("grant/put", { principal, ...resource }, homeOf[principal])),
        ),
      ],
    ];
  }

  choices(withRules: boolean) {
    const { dice, model } = this;
    const secret = () => ({ name: dice.pick(secretNames) });
    const scope = () => dice.mostly(undefined, 15, appStacks);
    const pull = () => dice.mostly("any", 25, ["reviewed", "reviewed", "none"]);
    const rarely = (chance, op, otherwise) => (dice.percent(chance) ? op : otherwise);
    return [
      [320, () => this.open()],
      [70, () => this.call()],
      [90, () => this.mint()],
      [90, () => this.narrow()],
      [30, () => this.onGrant("delegate/get")],
      [20, () => this.onGrant("delegate/close", { reason: dice.pick([undefined, "failed"]) })],
      [15, () => this.onGrant("delegate/revoke")],
      [40, () => this.onPrincipal(rarely(7, "grant/revoke", "grant/put"), dice.pick(resources))],
      [10, () => this.onPrincipal("principal/disable", { disabled: dice.percent(10) })],
      [2, () => this.onPrincipal("principal/create")],
      [10, () => this.setSecret(secret().name, dice.mostly(undefined, 5, appStacks))],
      [30, () => admin("secret/policy", { ...secret(), pull: pull() }, scope())],
      [2, () => admin("secret/revoke", secret(), dice.mostly(undefined, 60, appStacks))],
      [1, () => this.apply(dice.pick(appStacks), drawSandboxes)],
      [1, () => this.apply("services", drawCapabilities)],
      [withRules ? 2 : 0, () => this.apply("_grant", drawGrantRules)],
      [
        model.access.suspended ? 150 : 1,
        () => admin(rarely(50, "tenant/suspend", "tenant/resume"), { name: "default" }),
      ],
      [2, () => admin("token/create", { role: "stack", stack: "web" })],
      [1, () => this.credential() && admin("token/revoke", { id: this.credential() })],
    ];
  }

  apply(stack, draw) {
    const { files, means } = draw(this.dice);
    return { ...admin("stack/apply", { stacks: { [stack]: files } }), means };
  }

  setSecret(name, stack?) {
    return admin("secret/set", { name, value_base64: btoa(`value-${this.dice.below(2 ** 32)}`) }, stack);
  }

  credential() {
    return this.dice.pick([...this.model.grants.credentials.keys()].slice(-2));
  }

  /** As an admin who names the stack, with the stack's own credential, or now and then as the wrong stack. */
  as(stack, op, params) {
    const id = stack === "web" && this.dice.percent(20) && this.credential();
    if (id) return { op, params, actor: { kind: "stack", id, stack } };
    return admin(op, params, this.dice.mostly(stack, 5, stacks));
  }

  onPrincipal(op, params?) {
    const principal = this.dice.mostly(this.dice.pick(principals), 2, ["service:late"]);
    return this.as(homeOf[principal] ?? "jobs", op, { principal, ...params });
  }

  /** A recent grant, and by preference one that still has some use. */
  grant() {
    const { dice } = this;
    const { recent } = this.model.grants;
    const usable = recent.filter((grant) => !grant.end && grant.spent < grant.budget);
    return dice.pick(dice.percent(80) ? usable.slice(-5) : recent);
  }

  idOf(grant) {
    return this.dice.mostly(grant.id, 1, [unknownGrant]);
  }

  onGrant(op, params?) {
    const grant = this.grant();
    return grant && this.as(grant.stack, op, { id: this.idOf(grant), ...params });
  }

  terms(names) {
    const { dice } = this;
    return {
      run: `run-${dice.below(40)}`,
      allow: Array.from({ length: 1 + dice.below(3) }, () =>
        dice.mostly(dice.pick(names), 3, [...sandboxNames, "nil"]),
      ),
      ttl: dice.mostly(dice.pick([undefined, 2, 30, 120, 3600]), 1, [0, 3601, 1.5]),
      node_class: dice.pick([undefined, "reviewed", "reviewed"]),
      workspace: dice.pick([undefined, "build"]),
      generation: dice.mostly(undefined, 8, [1, 2, 5, 20, 50]),
    };
  }

  mint() {
    const { dice } = this;
    const budget = dice.mostly(dice.pick([undefined, 1, 2, 5, 12, 1000]), 1, [0, 1001, "3"]);
    const command = this.onPrincipal("delegate/mint", { ...this.terms(sandboxNames), budget });
    if (command.actor.kind === "admin" && command.actor.stack === "web")
      command.actor.stack = dice.mostly("web", 30, ["web/canary", "web/_mail"]);
    return command;
  }

  narrow() {
    const { dice } = this;
    const parent = dice.percent(30) ? this.model.grants.recent.findLast(({ parent }) => parent) : this.grant();
    if (!parent) return undefined;
    const left = Math.min(Math.max(parent.budget - parent.spent, 1), 999);
    const principal = dice.mostly(parent.principal, 15, principals);
    // A foreign stack gets as far as the parent's checks only when it mints for a principal of its own.
    const stack = principal !== parent.principal && dice.percent(50) ? homeOf[principal] : parent.stack;
    return this.as(stack, "delegate/mint", {
      ...this.terms(Object.keys(parent.sandboxes)),
      principal,
      parent: this.idOf(parent),
      budget: dice.mostly(Math.ceil(left / 2), 40, [undefined, 1, left, left + 1]),
    });
  }

  open() {
    const { dice } = this;
    const grant = this.grant();
    if (!grant) return undefined;
    const name = () => dice.mostly(dice.pick(Object.keys(grant.sandboxes)), 2, sandboxNames);
    const sandboxes = [...new Set(dice.percent(25) ? [name(), name()] : [name()])];
    const exec = dice.percent(8) ? { stack: dice.mostly(grant.stack, 30, stacks), workspace: "build" } : undefined;
    return { op: "open", params: { grant: this.idOf(grant), sandboxes, exec }, actor: { kind: "run" } };
  }

  call() {
    const grant = this.grant();
    const name = this.dice.mostly("crm.lookup", 20, capabilityNames);
    return grant && { op: "call", params: { grant: this.idOf(grant), name }, actor: { kind: "run" } };
  }
}
