import { methods, paths } from "../spec/network.js";
import { depthOf, generationLeapMax } from "../spec/run-grants.js";
import { admin } from "./callers.js";
import {
  apiOrigin,
  appStacks,
  capabilityNames,
  drawCapabilities,
  drawGrantRules,
  drawInput,
  drawSandboxes,
  holdsNotebook,
  homeOf,
  principals,
  sandboxNames,
  secretNames,
  stacks,
} from "./stacks.js";

const resources = [
  ...secretNames.map((name) => ({ kind: "secret", name })),
  ...["ALPHA", "BETA"].map((name) => ({ kind: "secret", name, verbs: ["use"] })),
  ...capabilityNames.map((name) => ({ kind: "capability", name })),
];
const withoutVerbs = ({ kind, name }) => ({ kind, name });
const unknownGrant = "rgr_00000000000000000000000000";
const highGenerations = [generationLeapMax, generationLeapMax, generationLeapMax + 1, Number.MAX_SAFE_INTEGER];

/** Draws commands about grants. It looks at the model, so that most of them are valid. */
export class GrantCommands {
  constructor(
    readonly dice,
    readonly model,
    readonly callers,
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
    const { dice, model, callers } = this;
    const secret = () => ({ name: dice.pick(secretNames) });
    const scope = () => dice.mostly(undefined, 15, appStacks);
    const pull = () => dice.mostly("any", 25, ["reviewed", "reviewed", "none"]);
    const rarely = (chance, op, otherwise) => (dice.percent(chance) ? op : otherwise);
    return [
      [360, () => this.open()],
      [70, () => this.call()],
      [70, () => this.use()],
      [90, () => this.mint()],
      [40, () => this.mintAsRunner(callers.live(({ role }) => role === "runner"))],
      [90, () => this.narrow()],
      [90, () => this.onGrant("token")],
      [35, () => this.onGrant("delegate/renew")],
      [30, () => this.onGrant("delegate/get")],
      [20, () => this.onGrant("delegate/close", { reason: dice.pick([undefined, "failed"]) })],
      [15, () => this.onGrant("delegate/revoke")],
      [55, () => this.onPrincipal("grant/put", dice.pick(resources))],
      [3, () => this.onPrincipal("grant/revoke", withoutVerbs(dice.pick(resources)))],
      [10, () => this.onPrincipal("principal/disable", { disabled: dice.percent(10) })],
      [2, () => this.onPrincipal("principal/create")],
      [10, () => this.setSecret(secret().name, dice.mostly(undefined, 5, appStacks))],
      [30, () => callers.asAdmin("secret/policy", { ...secret(), pull: pull() }, scope())],
      [
        2,
        () =>
          admin("secret/revoke", { ...secret(), fall_back: dice.percent(20) }, dice.mostly(undefined, 40, appStacks)),
      ],
      [12, () => this.onOwnSecret(secret().name, dice.pick(appStacks))],
      [
        withRules ? 10 : 0,
        () => callers.as("web", "notebook/append", { ...holdsNotebook, type: rarely(25, "hold", "lift"), data: "why" }),
      ],
      [1, () => this.apply(dice.pick(appStacks), drawSandboxes)],
      [1, () => this.apply("services", drawCapabilities)],
      [withRules ? 5 : 0, () => this.apply("_grant", drawGrantRules)],
      [
        model.access.suspended ? 150 : 1,
        () => admin(rarely(50, "tenant/suspend", "tenant/resume"), { name: "default" }),
      ],
    ];
  }

  apply(stack, draw) {
    const { files, means } = draw(this.dice);
    return { ...admin("stack/apply", { stacks: { [stack]: files } }), means: { [stack]: means } };
  }

  setSecret(name, stack?) {
    return admin("secret/set", { name, value_base64: btoa(`value-${this.dice.below(2 ** 32)}`) }, stack);
  }

  /** Takes a stack's own secret a step along its life: set, opened to work, revoked, and replaced by the tenant's. */
  onOwnSecret(name, stack) {
    const { dice, callers } = this;
    const own = this.model.access.ownSecret(stack, name);
    if (!own || own.fallsBack) return dice.percent(30) ? this.setSecret(name, stack) : undefined;
    if (own.value && own.pull === "none") return admin("secret/policy", { name, pull: "any" }, stack);
    return callers.asAdmin("secret/revoke", { name, fall_back: dice.percent(own.value ? 40 : 90) }, stack);
  }

  onPrincipal(op, params?) {
    const principal = this.dice.mostly(this.dice.pick(principals), 2, ["service:late"]);
    return this.callers.as(this.dice.mostly(homeOf[principal] ?? "jobs", 10, appStacks), op, { principal, ...params });
  }

  /** A recent grant, and by preference one that still has some use. */
  grant() {
    const { dice } = this;
    const { recent } = this.model.grants;
    const usable = recent.filter((grant) => !grant.end && grant.spent < grant.budget);
    return dice.pick(dice.percent(80) ? usable.slice(-5) : recent);
  }

  /** Without this preference, a line of grants would seldom reach its limit. */
  deepest() {
    const usable = (grant) => !grant.end && grant.spent < grant.budget && this.callers.now() < grant.expiresAt;
    return this.model.grants.recent
      .filter(usable)
      .sort((a, b) => depthOf(a) - depthOf(b))
      .at(-1);
  }

  idOf(grant) {
    return this.dice.mostly(grant.id, 1, [unknownGrant]);
  }

  onGrant(op, params?) {
    const grant = this.grant();
    return grant && this.callers.as(grant.stack, op, { id: this.idOf(grant), ...params }, grant);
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
      generation: dice.mostly(dice.mostly(undefined, 7, [1, 2, 5, 20, 50]), 2, highGenerations),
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

  mintAsRunner(runner) {
    if (!runner) return undefined;
    const { dice } = this;
    return this.callers.using(runner, runner.stack, "delegate/mint", {
      ...this.terms(runner.allow),
      principal: dice.mostly(runner.principal, 10, principals),
      node_class: dice.mostly(runner.node_class, 15, ["reviewed"]),
    });
  }

  narrow() {
    const { dice } = this;
    const parent = dice.percent(45) ? this.deepest() : this.grant();
    if (!parent) return undefined;
    const left = Math.min(Math.max(parent.budget - parent.spent, 1), 999);
    const principal = dice.mostly(parent.principal, 15, principals);
    // A foreign stack gets as far as the parent's checks only when it mints for a principal of its own.
    const stack = principal !== parent.principal && dice.percent(50) ? homeOf[principal] : parent.stack;
    return this.callers.as(
      stack,
      "delegate/mint",
      {
        ...this.terms(Object.keys(parent.sandboxes)),
        principal,
        parent: this.idOf(parent),
        budget: dice.mostly(Math.ceil(left / 2), 40, [undefined, 1, left, left + 1]),
      },
      parent,
    );
  }

  /** A grant with one of its tokens, by id. One that has none yet is presented bare, which keeps uses frequent. */
  presented() {
    const { dice } = this;
    const tokens = this.model.grants.recentTokens.filter(({ grant }) => !grant.end && grant.spent < grant.budget);
    const grant = (dice.percent(35) && dice.pick(tokens)?.grant) || this.grant();
    return grant && { grant, params: { grant: this.idOf(grant), token_id: dice.pick(grant.tokens)?.id } };
  }

  open() {
    const { dice } = this;
    const { grant, params } = this.presented() ?? {};
    if (!grant) return undefined;
    const name = () => dice.mostly(dice.pick(Object.keys(grant.sandboxes)), 2, sandboxNames);
    const sandboxes = [...new Set(dice.percent(25) ? [name(), name()] : [name()])];
    if (dice.percent(92)) return { op: "open", params: { ...params, sandboxes }, actor: { kind: "run" } };
    const exec = { stack: dice.mostly(grant.stack, 30, stacks), workspace: "build" };
    return { op: "open", params: { grant: params.grant, sandboxes, exec }, actor: this.callers.rule(exec.stack) };
  }

  use() {
    const { dice } = this;
    const drawn = Array.from({ length: 4 }, () => this.presented());
    const { params } =
      drawn.find((one) => one?.grant.resources.some((name) => name.startsWith("use:"))) ?? drawn[0] ?? {};
    const origin = dice.mostly(apiOrigin, 4, ["https://other.test"]);
    const request = { origin, method: dice.mostly("GET", 30, methods), path: dice.mostly("/a/x", 45, paths) };
    return params && { op: "use", params: { ...params, ...request }, actor: { kind: "run" } };
  }

  call() {
    const { params } = this.presented() ?? {};
    const name = this.dice.mostly("crm.lookup", 20, capabilityNames);
    return params && { op: "call", params: { ...params, name, input: drawInput(this.dice) }, actor: { kind: "run" } };
  }
}
