import { mayCall } from "../spec/credentials.js";
import { isWithin, ownerOf } from "../spec/refusal.js";
import { stacks } from "./stacks.js";

/** As the first admin, whose credential never ends. */
export const admin = (op, params, stack?) => ({ op, params, actor: { kind: "admin", stack } });

/** Draws who gives a command: mostly someone who may. */
export class Callers {
  constructor(
    readonly dice,
    readonly model,
    readonly now,
  ) {}

  /** A recent credential that `suits`, and has not ended. */
  live(suits) {
    const { credentials } = this.model;
    const moment = { now: this.now() };
    return this.dice.pick(credentials.recent.filter((one) => suits(one) && !credentials.endOf(one.id, moment)));
  }

  /** With this credential, as `stack` if it can act as that, and now and then as a stack that is not its own. */
  using({ id, role, stack: bound, caller }, stack, op, params) {
    if (caller) {
      const needsNone = op === "token" || /^delegate\/(mint|renew|get|close)/.test(op);
      const named = needsNone && this.dice.percent(50) ? undefined : stack;
      return { op, params, actor: { kind: role, id, stack: named, person: caller.person } };
    }
    const asked = role === "stack" && isWithin(stack ?? "", bound) ? stack : bound;
    return { op, params, actor: { kind: role, id, stack: bound ? this.dice.mostly(asked, 4, stacks) : stack } };
  }

  /** As an admin who names the stack, with a credential of the stack's family, as its rule, or as anyone at all. */
  as(stack, op, params, grant?) {
    const { dice } = this;
    const { credentials } = this.model;
    const suits = (one) =>
      this.#mayCall(one, op) && one.role !== "runner" && (!one.stack || ownerOf(one.stack) === ownerOf(stack));
    const minter = credentials.bounding(grant?.credential);
    const credential = dice.weighted([
      [45, () => undefined],
      [45, () => this.live(suits)],
      [minter && mayCall(minter.role, op) ? 60 : 0, () => minter],
      [grant ? 4 : 0, () => this.live(({ role }) => role === "runner")],
      [3, () => dice.pick(credentials.recent)],
    ])();
    if (credential) return this.using(credential, stack, op, params);
    if (op !== "token" && dice.percent(15)) return { op, params, actor: this.rule(stack) };
    return admin(op, params, dice.mostly(stack, 5, stacks));
  }

  /** A person or workload is drawn for its own grants, so here only one that is an operator suits. */
  #mayCall({ role, caller }, op) {
    return caller ? this.model.access.files.hasRole(caller, "operator") : mayCall(role, op);
  }

  /** As any admin or operator, and now and then as someone who is none. */
  asAdmin(op, params, stack?) {
    const { dice } = this;
    const credential = dice.percent(30) && this.live((one) => this.#mayCall(one, "stack/apply") || dice.percent(5));
    return credential ? this.using(credential, stack, op, params) : admin(op, params, stack);
  }

  rule(stack) {
    return { kind: "rule", stack, rule: `100/rule${this.dice.below(2)}.txcl` };
  }
}
