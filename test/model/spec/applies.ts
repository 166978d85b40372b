import { isDeepStrictEqual } from "node:util";
import { Files, resourcesIn, tenantStack } from "./files.js";
import { demand, ownerOf } from "./refusal.js";

const openness = { none: 0, reviewed: 1, any: 2 };

/** Applies and rollbacks. Each does all that its files say in one step, or nothing. */
export class Applies {
  /** Each stack's versions, oldest first. */
  versions = new Map();
  /** The version of each stack that is in force. */
  inForce = {};

  constructor(
    readonly access,
    readonly people,
  ) {}

  /** `means` is what the rules and capabilities in these files say, by stack, so the model needs no parser for them. */
  "stack/apply"({ stacks, prune = false, overwrite_drift = false }, { role, means = {}, standingIds }) {
    const { access } = this;
    const before = access.files;
    const after = new Files(prune ? stacks : { ...before.stacks, ...stacks });
    this.#check(before, after);
    this.#checkSources(after);

    const removed = Object.keys(before.stacks).filter((stack) => !(stack in after.stacks));
    const touched = [...Object.keys(stacks), ...removed];
    const holdings = this.#holdings(before, after, touched);
    const policies = this.#policies(before, after, touched);
    const undoesDrift = [...holdings, ...policies].some(({ tightenedByHand }) => tightenedByHand);
    demand(overwrite_drift || !undoesDrift, "conflict");

    for (const { principal, owner, resources } of holdings)
      access.holdExactly(principal, owner, resources, standingIds);
    for (const { secret, pull } of policies) secret.pull = pull;
    const versions = Object.entries(stacks).map(([name, files]) => this.#activate(name, files, means[name], role));
    for (const stack of removed) delete this.inForce[stack];
    access.files = after;
    access.rules = this.inForce._grant?.means ?? [];
    access.capabilities = this.inForce.services?.means ?? [];
    this.lastUndidDrift = undoesDrift;
    return {
      stacks: (answered = []) => answered.map(({ version }) => version).join() === versions.join(),
      removed: removed.sort(),
    };
  }

  /** An operator's files stay so, since a rollback does not read them. */
  "stack/rollback"({ name, version, overwrite_drift }, context) {
    const { files, means, byAdmin } = this.versions.get(name)[version - 1];
    const role = byAdmin ? context.role : "operator";
    return this["stack/apply"](
      { stacks: { [name]: files }, overwrite_drift },
      { ...context, role, means: { [name]: means } },
    );
  }

  #check(before, after) {
    for (const { name, stack } of after.principals) {
      demand((this.access.principals.get(name)?.owner ?? ownerOf(stack)) === ownerOf(stack), "not_owner");
      const declarers = after.principals.filter((other) => other.name === name).map((other) => other.stack);
      demand(declarers.length === 1 || !declarers.includes(before.principal(name)?.stack), "not_owner");
    }
    const { groups, issuers } = after.tenant;
    const exists = ({ person, group, workload }) =>
      this.people.all.has(person) || group in groups || workload?.issuer in issuers;
    const members = Object.values(groups).flatMap(({ members = [] }) => members.map((person) => ({ person })));
    const { approvals = {} } = after.tenant;
    const approvers = Object.values(approvals).flatMap(({ by, break_glass = [] }) => [...by, ...break_glass]);
    demand([...after.everyoneNamed, ...members, ...approvers].every(exists), "invalid_arg");
    const sandboxes = Object.keys(after.stacks).flatMap((stack) => Object.values(after.sandboxesOf(stack)));
    demand(
      sandboxes.flatMap(({ approval = [] }) => approval).every((name) => name in approvals),
      "invalid_arg",
    );
    for (const principal of after.principals) {
      const hasSandboxes = principal.sandboxes.every((name) => after.sandboxesOf(principal.stack)[name]);
      demand(hasSandboxes && after.principal(principal.name) === principal, "invalid_arg");
    }
  }

  /** A sandbox names no manager, and only sources of its own stack. */
  #checkSources(files) {
    for (const stack of Object.keys(files.stacks)) {
      for (const resource of Object.values(files.sandboxesOf(stack)).flatMap(resourcesIn)) {
        const [kind, name] = resource.split(":");
        demand(kind === "lease" ? files.sourceOf(stack, name) : !files.managers.includes(name), "invalid_arg");
      }
    }
  }

  /** What each principal that these stacks declare, or did, is to hold. */
  #holdings(before, after, stacks) {
    return [...before.principals, ...after.principals]
      .filter(({ stack }) => stacks.includes(stack))
      .map(({ name: principal, stack }) => {
        const [had, resources] = [before, after].map((files) => files.needs(files.principal(principal)));
        const tightenedByHand = resources.some((one) => had.includes(one) && !this.access.holding(principal, one));
        return { principal, owner: ownerOf(stack), resources, tightenedByHand };
      });
  }

  #policies(before, after, stacks) {
    return [...this.access.secrets.values()]
      .filter(({ stack, value }) => value && stacks.includes(stack ?? tenantStack))
      .flatMap((secret) => {
        const [was, is] = [before, after].map((files) => files.pullOf(secret.stack, secret.name));
        const pull = is ?? "none";
        const tightenedByHand = openness[secret.pull] < Math.min(openness[was], openness[pull]);
        return was || is ? { secret, pull, tightenedByHand } : [];
      });
  }

  /** The same files are no new version, unless an admin now vouches for an operator's. */
  #activate(name, files, means, role) {
    const current = this.inForce[name];
    if (isDeepStrictEqual(current?.files, files) && (current.byAdmin || role !== "admin")) return current.version;
    const versions = this.versions.get(name) ?? [];
    this.inForce[name] = { files, means, version: versions.length + 1, byAdmin: role === "admin" };
    this.versions.set(name, [...versions, this.inForce[name]]);
    return this.inForce[name].version;
  }
}
