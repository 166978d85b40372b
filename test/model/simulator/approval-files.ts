import { AccessFiles, handles } from "./access-files.js";
import { drawGrantRules } from "./stacks.js";

/** The person who is always an operator, and so can issue credentials to others. */
export const operator = "bo";
/** The sandboxes that need approval. */
export const guarded = { two: ["deploy"], twice: ["deploy", "money"] };

/** Access files whose `TENANT.yaml` has approval policies, which some sandboxes name. */
export class ApprovalFiles extends AccessFiles {
  #policy() {
    const { dice } = this;
    const people = (chance) =>
      [...handles.map((person) => ({ person })), { group: "sso" }].filter(() => dice.percent(chance));
    return {
      by: [{ group: dice.mostly("devs", 1, ["nobody"]) }, ...people(65)],
      count: dice.pick([undefined, 1, 2]),
      decide_within: dice.mostly(dice.pick([8, 20, 60]), 5, [undefined]),
      use_within: dice.pick([undefined, 2, 10, 30]),
      renew_for: dice.pick([undefined, 20, 900]),
      break_glass: people(60),
      personal_credentials: dice.mostly(true, 30, [undefined]),
    };
  }

  tenant() {
    const tenant = JSON.parse(super.tenant()["TENANT.yaml"]);
    tenant.approvals ??= { deploy: this.#policy(), money: this.#policy() };
    tenant.roles.operator = [{ person: operator }, ...tenant.roles.operator.slice(-1)];
    // Any claim can stand for whoever started a job.
    if (this.dice.percent(70)) tenant.issuers.ci.person_claim = "repo";
    return { "TENANT.yaml": JSON.stringify(tenant) };
  }

  /** The file in force with one policy drawn again. Only a rule's computed name is `capability`, so that one may go. */
  withPolicyEdited() {
    const { dice } = this;
    const { tenant } = this.model.access.files;
    const name = dice.pick(["deploy", "money", "capability"]);
    const policy = name === "capability" && dice.percent(50) ? undefined : this.#policy();
    return { "TENANT.yaml": JSON.stringify({ ...tenant, approvals: { ...tenant.approvals, [name]: policy } }) };
  }

  #guarding(files) {
    const edits = Object.entries(guarded).flatMap(([name, policies]) => {
      const approval = this.dice.mostly(policies, 1, [["nil"]]);
      const path = `SANDBOXES/${name}.yaml`;
      return files[path] ? [[path, JSON.stringify({ ...JSON.parse(files[path]), approval })]] : [];
    });
    return { ...files, ...Object.fromEntries(edits) };
  }

  stack(name) {
    return this.#guarding(super.stack(name));
  }

  edit(name, aim?) {
    return this.#guarding(super.edit(name, aim));
  }
}

const askingRules = [
  [90, "@grant.input.amount == 500", ({ input }) => input?.amount === 500, '"money"', () => ["money"]],
  [80, '@grant.verb == "use"', ({ verb }) => verb === "use", '"deploy"', () => ["deploy"]],
  [85, '@grant.sandbox == "one"', ({ sandbox }) => sandbox === "one", '"money"', () => ["money"]],
  [70, '@grant.input.to.team == "ops"', ({ input }) => input?.to.team === "ops", "@grant.kind", ({ kind }) => [kind]],
];

/** `_grant` rules that ask for approval, at times among others that allow, refuse or hold. */
export function drawAskingRules(dice) {
  const { files, means } = dice.percent(40) ? drawGrantRules(dice) : { files: {}, means: [] };
  for (const [index, [chance, condition, when, named, approval]] of askingRules.entries()) {
    if (!dice.percent(chance)) continue;
    const scope = dice.pick([100, 200]);
    files[`${scope}/ask${index}.txcl`] = `WHEN ${condition}\nEMIT @grant.res.approval = ${named}\n`;
    means.push({ scope, when, approval });
  }
  return { files, means };
}
