import { tenantStack } from "../spec/files.js";
import { handles } from "./access-files.js";
import { ApprovalFiles, drawAskingRules, guarded, operator } from "./approval-files.js";
import { admin } from "./callers.js";
import { drawInput, homeOf, principals } from "./stacks.js";

const unknownApproval = "apr_00000000000000000000000000";
const tooMuchToShow = "x".repeat(70_000);

/** Draws votes, and the repeats of requests that were held. The other drawers' mints and uses are what is held. */
export class ApprovalCommands {
  /** The latest approvals, each with a command that it held. */
  #held = [];

  constructor(
    readonly dice,
    readonly model,
    readonly callers,
    readonly grants,
    readonly access,
  ) {
    access.files = new ApprovalFiles(dice, model, callers.now);
  }

  setUp() {
    return [[this.grants.apply("_grant", drawAskingRules), this.link("1")]];
  }

  choices() {
    const { dice, callers, access } = this;
    const disabled = () => handles.find((person) => this.model.credentials.isDisabled({ person }));
    const editPolicy = () => access.apply({ [tenantStack]: access.files.withPolicyEdited() });
    return [
      [420, () => this.vote("approval/approve")],
      [30, () => this.vote("approval/deny")],
      [30, () => this.voteAsIssuer()],
      [25, () => this.onApproval("approval/cancel")],
      [40, () => this.onApproval("approval/show")],
      [220, () => this.#pick("approved")?.command],
      [60, () => this.race()],
      [130, () => this.almostTheSame(this.#pick("approved"))],
      [50, () => this.#pick(dice.pick(["pending", "pending", "used", "denied", "expired", "cancelled"]))?.command],
      [80, () => this.breakGlass()],
      [40, () => this.mintAsProgram()],
      [50, () => this.mintAsWorkload()],
      [3, () => this.flood()],
      [110, () => this.onApprovedGrant()],
      [110, () => this.withMoreToShow(dice.percent(50) ? this.grants.call() : this.grants.use())],
      [40, () => this.afterRenewal()],
      [30, () => this.loseApprover()],
      [30, () => disabled() && admin("person/enable", { person: disabled() })],
      [30, () => this.issueAsOperator()],
      [15, () => this.signInOperator()],
      [18, editPolicy],
      [5, () => this.grants.apply("_grant", drawAskingRules)],
      [8, () => this.link(dice.mostly("1", 10, ["2"]))],
      [15, () => callers.asAdmin("token/create", { role: "person", person: dice.pick(handles) })],
    ];
  }

  /** Takes note of what a round's steps were held by, and answers what is worth counting of the round as a whole. */
  saw(steps) {
    for (const { op, params, actor, answer, floods } of steps) {
      const approval = !floods && answer.id === undefined && this.model.approvals.all.get(answer.approval);
      if (approval && !this.#held.some((one) => one.approval === approval))
        this.#held = [...this.#held.slice(-59), { approval, command: { op, params, actor } }];
    }
    for (const { op, params, answer } of steps) {
      const renewed = op === "delegate/renew" && answer.id;
      for (const { command } of this.#held.filter((one) => renewed && one.command.params.grant === params.id))
        command.params = { ...command.params, grant: answer.id, token_id: undefined };
    }
    const racers = steps.filter(({ races }) => races?.end === "used");
    const lost = racers.filter(({ answer }) => answer.id === undefined && answer.approval);
    return lost.some(({ node }) => racers.some((other) => other.node !== node)) ? ["approval raced across-nodes"] : [];
  }

  /** One of the last few in that state, and mostly one whose grant and credential still work. */
  #pick(state, suits = (_held) => true) {
    const { approvals, credentials, grants } = this.model;
    const now = this.callers.now();
    const goesOn = ({ command: { actor, params } }) => {
      const grant = grants.all.get(params.grant ?? params.parent ?? params.id);
      const isSpent = grant && (grant.end || now >= grant.expiresAt || grant.spent >= grant.budget);
      return !isSpent && !(credentials.all.has(actor.id) && credentials.endOf(actor.id, { now }));
    };
    const found = this.#held.filter((one) => approvals.stateOf(one.approval, now) === state && suits(one));
    return this.dice.pick((this.dice.percent(95) ? found.filter(goesOn) : found).slice(-4));
  }

  /** Unlike `Callers.live`, it looks at every credential, since approvers sign in seldom. */
  #signedIn(suits) {
    const { credentials, access } = this.model;
    const moment = { now: this.callers.now() };
    const works = ({ id, caller }) => caller?.person && !credentials.endOf(id, moment) && access.files.trusts(caller);
    return this.dice.pick([...credentials.all.values()].filter((one) => works(one) && suits(one.caller, one)));
  }

  #reason() {
    return this.dice.mostly(undefined, 20, ["because"]);
  }

  link(value) {
    const { dice } = this;
    const issuer = dice.mostly("ci", 5, ["sso", "cluster"]);
    return this.callers.asAdmin("person/link", { person: dice.pick(handles), issuer, value });
  }

  /** Mostly by someone whose vote is still needed. */
  vote(op) {
    const { dice, callers } = this;
    const { approvals } = this.model;
    const state = dice.mostly("pending", op === "approval/deny" ? 50 : 8, ["approved", "approved", "used", "expired"]);
    const kind = dice.pick(["mint", "opening", "call", "network", "runner", "rule", "workload"]);
    const { approval } =
      (dice.percent(40) && this.#pick(state, (one) => one.approval.votes.size > 0)) ||
      (this.#pick(state, ({ approval }) => [approval.kind, approval.requester.kind].includes(kind)) ??
        this.#pick(state) ??
        {});
    if (!approval) return undefined;
    const counts = (caller) => approvals.policiesOf(approval).some((policy) => approvals.takes(policy, caller));
    const isBarred = ({ person }) => approvals.isBarred(approval, person);
    const hasVoted = ({ person }) => approval.votes.has(person);
    const credential = dice.weighted([
      [75, () => this.#signedIn((caller) => counts(caller) && !isBarred(caller) && !hasVoted(caller))],
      [15, () => this.#signedIn(isBarred)],
      [8, () => this.#signedIn(hasVoted)],
      [8, () => this.#signedIn(() => true)],
      [3, () => dice.pick(this.model.credentials.recent)],
    ])();
    const digest = dice.mostly(dice.pick([undefined, approval.digest]), 2, ["0".repeat(64)]);
    const params = { id: dice.mostly(approval.id, 1, [unknownApproval]), digest, reason: this.#reason() };
    return credential && callers.using(credential, credential.stack, op, params);
  }

  voteAsIssuer() {
    const byAnother = ({ approval }) => approval.barred.length > 1 && approval.barred.includes(operator);
    const { approval } = this.#pick("pending", byAnother) ?? {};
    const credential = approval && this.#signedIn(({ person }) => person === operator);
    return credential && this.callers.using(credential, undefined, "approval/approve", { id: approval.id });
  }

  /** By whoever asked, by an admin, or by anyone. */
  onApproval(op) {
    const { dice, callers } = this;
    const { approval, command } = this.#pick(dice.pick(["pending", "approved"])) ?? dice.pick(this.#held) ?? {};
    if (!approval) return undefined;
    const params = {
      id: dice.mostly(
        approval,
        25,
        this.#held.map((one) => one.approval),
      ).id,
    };
    if (dice.percent(40) && !["run", "rule"].includes(command.actor.kind)) return { op, params, actor: command.actor };
    const credential = dice.percent(70) && callers.live(() => true);
    return credential ? callers.using(credential, credential.stack, op, params) : admin(op, params);
  }

  #guardedMint(principal, run) {
    return { principal, run, allow: ["two"], workspace: "build" };
  }

  /** As a runner or a rule. */
  mintAsProgram() {
    const { dice, callers } = this;
    const isRunner = ({ id, role, allow }) =>
      role === "runner" && allow.includes("two") && !this.model.credentials.endOf(id, { now: callers.now() });
    const runner = dice.percent(70) && [...this.model.credentials.all.values()].findLast(isRunner);
    const params = this.#guardedMint(runner?.principal ?? dice.pick(principals), `job-${dice.below(200)}`);
    if (runner) return callers.using(runner, runner.stack, "delegate/mint", params);
    return { op: "delegate/mint", params, actor: callers.rule(homeOf[params.principal]) };
  }

  mintAsWorkload() {
    const command = [1, 2, 3].map(() => this.access.mint()).find((one) => one?.actor.kind === "workload");
    return command && { ...command, params: { ...command.params, allow: ["two"] } };
  }

  /** More than one requester may have pending. */
  flood() {
    const principal = this.dice.pick(principals);
    return Array.from({ length: 21 }, (_, index) => ({
      ...admin("delegate/mint", this.#guardedMint(principal, `flood-${index}`), homeOf[principal]),
      floods: true,
    }));
  }

  race() {
    const { approval, command } = this.#pick("approved") ?? {};
    return command && [1, 2, 3].map(() => ({ ...command, races: approval }));
  }

  /** The request that was approved, but for one thing. */
  almostTheSame(held) {
    if (!held) return undefined;
    const { dice, callers } = this;
    const { op, params, actor } = held.command;
    if (op === "delegate/mint" && dice.percent(actor.person ? 50 : 10)) {
      const credential = this.#signedIn(
        ({ person }, { id }) => person === (actor.person ?? operator) && id !== actor.id,
      );
      return credential && callers.using(credential, actor.stack ?? "web", op, params);
    }
    const other = this.grants.presented()?.params;
    const changes = {
      "delegate/mint": [
        { run: `run-${dice.below(200)}` },
        { ttl: 29 },
        { budget: 4 },
        { workspace: "other" },
        { node_class: params.node_class === "reviewed" ? "unreviewed" : "reviewed" },
        { allow: params.allow?.concat("one") },
        { reason: "another reason" },
      ],
      open: [other, { token_id: undefined }],
      call: [other, { input: drawInput(dice) }, { input: { ...params.input, unread: "another letter" } }],
      use: [other, { path: "/a/y" }, { body: "other" }, { method: "POST" }],
    };
    return { op, actor, params: { ...params, ...dice.pick(changes[op] ?? []) } };
  }

  /** For a mint that waits, or for a new one. A new one may have a generated name instead. */
  breakGlass() {
    const { dice } = this;
    const waiting = ({ command }) => command.op === "delegate/mint" && command.actor.person;
    const held = dice.percent(25) && this.#pick("pending", waiting)?.command;
    const command = held || this.access.mint();
    if (!command) return undefined;
    const allow = held ? held.params.allow : [dice.pick(Object.keys(guarded))];
    const more =
      held || dice.percent(45) ? { break_glass: "it is down" } : { run_generated: true, reason: this.#reason() };
    return { ...command, params: { ...command.params, allow, ...more, ...(!held && { workspace: "build" }) } };
  }

  /** Mostly by its requester. */
  onApprovedGrant() {
    const { dice, callers, model } = this;
    const usable = ({ approved, end, expiresAt }) => approved && !end && callers.now() < expiresAt;
    const grant = dice.pick(model.grants.recent.filter(usable));
    if (!grant) return undefined;
    const { id, stack, principal, node_class, sandboxes } = grant;
    const allow = Object.keys(sandboxes);
    const child = { parent: id, principal, allow, run: `step-${dice.below(200)}`, budget: 1 };
    const [op, params] = dice.weighted([
      [2, ["token", { id }]],
      [3, ["delegate/renew", { id }]],
      [3, ["delegate/mint", { ...child, node_class: dice.mostly(node_class, 60, ["reviewed", "unreviewed"]) }]],
    ]);
    if (grant.workspace && dice.percent(25)) {
      const exec = { stack, workspace: grant.workspace };
      return { op: "open", params: { grant: id, sandboxes: allow.slice(0, 1), exec }, actor: callers.rule(stack) };
    }
    if (dice.percent(20)) return admin(op, params, stack);
    if (!grant.credential) return op === "token" ? undefined : { op, params, actor: callers.rule(stack) };
    const command = callers.using(
      { id: grant.credential, ...model.credentials.all.get(grant.credential) },
      stack,
      op,
      params,
    );
    if (!dice.percent(10) || !grant.caller) return command;
    const redrawn = this.access.files.stack(stack.split("/_")[0]);
    const edited = { ...model.access.files.stacks[stack], "SANDBOXES/two.yaml": redrawn["SANDBOXES/two.yaml"] };
    return stack in model.access.files.stacks
      ? [this.access.apply({ [stack]: edited }), { ...command, turnsMax: 40 }]
      : command;
  }

  withMoreToShow(command) {
    if (!command) return undefined;
    const { op, params } = command;
    const text = this.dice.mostly("a body", 20, [tooMuchToShow]);
    const more = op === "use" ? { body: text } : { input: { ...params.input, amount: 500, unread: text } };
    return { ...command, params: { ...params, ...more } };
  }

  /** Renews a grant whose use is held. The use is then asked for with the renewal. */
  afterRenewal() {
    const { approval } = this.#pick(this.dice.pick(["approved", "pending"]), (one) => one.approval.first) ?? {};
    const grant = approval && this.model.grants.recent.findLast(({ first }) => first === approval.first);
    if (!grant) return undefined;
    const credential = { id: grant.credential, ...this.model.credentials.all.get(grant.credential) };
    return grant.credential && this.callers.using(credential, grant.stack, "delegate/renew", { id: grant.id });
  }

  /** An approver is disabled, or a policy is edited, just before the approval would be used. */
  loseApprover() {
    const { dice, access } = this;
    const { approval, command } = this.#pick("approved") ?? {};
    if (!approval) return undefined;
    const person = dice.pick([...approval.votes.keys()]);
    const change = dice.percent(40)
      ? admin("person/disable", { person })
      : access.apply({ [tenantStack]: access.files.withPolicyEdited() });
    return [change, { ...command, turnsMax: 30 }];
  }

  signInOperator() {
    if (this.#signedIn(({ person }) => person === operator)) return undefined;
    return admin("token/create", { role: "person", person: operator });
  }

  /** A personal credential from an operator who may vote too. */
  issueAsOperator() {
    const credential = this.#signedIn(({ person }) => person === operator);
    const terms = { role: "person", person: this.dice.pick(handles) };
    return credential && this.callers.using(credential, undefined, "token/create", terms);
  }
}
