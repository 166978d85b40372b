import { resourceOf } from "./access.js";
import { appOf, ownerOf, unique } from "./refusal.js";
import { depthOf } from "./run-grants.js";
import { verdictOf } from "./verdict.js";

const futureMsMax = 60_000;
const denied = (reason) => ({ status: "denied", reason });

/** What work asks for with a run grant: to open sandboxes, or to call a capability. */
export class Requests {
  /** Each node's recent refusals. */
  windows = [new Map(), new Map(), new Map()];

  constructor(
    readonly access,
    readonly grants,
    readonly windowMs,
  ) {}

  open({ grant: id, sandboxes, exec }, context) {
    const grant = this.grants.all.get(id);
    const hard = this.#hardRefusal(grant, exec, context.now);
    if (hard) return denied(hard);
    if (!sandboxes.every((name) => grant.sandboxes[name])) return denied("sandbox_not_named");

    const requests = unique(sandboxes).flatMap((sandbox) => {
      const { env = {} } = grant.sandboxes[sandbox];
      return Object.keys(env)
        .sort()
        .map((variable) => ({ kind: "secret", name: env[variable], sandbox, env: variable }));
    });
    if (unique(requests.map(({ env }) => env)).length < requests.length) return denied("variable_conflict");

    const refusal = this.#decideAll(grant, requests, context);
    if (refusal) return denied(refusal);
    const values = requests.map(({ env, name }) => [env, this.access.secretFor(grant.stack, name).value]);
    return { status: "released", env: Object.fromEntries(values) };
  }

  call({ grant: id, name }, context) {
    const grant = this.grants.all.get(id);
    const refusal =
      this.#hardRefusal(grant, undefined, context.now) ??
      this.#decideAll(grant, [{ kind: "capability", name }], context);
    return refusal ? denied(refusal) : { status: "called" };
  }

  /** A node's upkeep drops the windows that are shut at that moment. */
  tidy(node, now) {
    for (const [key, window] of this.windows[node]) if (!this.#isOpen(window, now)) this.windows[node].delete(key);
  }

  #isOpen(window, now) {
    return window && window.since <= now && now < window.since + this.windowMs;
  }

  #hardRefusal(grant, exec, now) {
    if (!grant) return "unknown_grant";
    if (exec && ownerOf(exec.stack) !== ownerOf(grant.stack)) return "other_stack";
    if (!this.grants.isLive(grant, now)) return grant.end;
    if (grant.issuedAt > now + futureMsMax) return "clock_skew";
    if (this.access.suspended) return "tenant_suspended";
    if (exec && (exec.workspace !== grant.workspace || appOf(exec.stack) !== appOf(grant.stack))) {
      return "other_workspace";
    }
  }

  #decideAll(grant, requests, { now, node, answered }) {
    const windows = this.windows[node];
    // Capabilities that neither a stack nor the grant names share one window, so invented names cannot flood.
    const isKnown = (name) => [...this.access.capabilities, ...grant.resources].includes(name);
    const keyOf = ({ kind, name, sandbox }) =>
      `${grant.id} ${kind} ${kind === "secret" || isKnown(name) ? name : "invented"} ${sandbox}`;
    const remembered = requests.map((request) => windows.get(keyOf(request))).find((one) => this.#isOpen(one, now));
    if (remembered) return remembered.reason;

    const paid = new Set();
    for (const request of requests) {
      const key = keyOf(request);
      const reason = this.#decide(grant, request, paid.has(key));
      if (reason) {
        if (answered) windows.set(key, { since: now, reason });
        return reason;
      }
      if (!paid.has(key)) grant.spent += 1;
      paid.add(key);
    }
  }

  #decide(grant, request, paid) {
    const { access } = this;
    const isSecret = request.kind === "secret";
    const secret = isSecret ? access.secretFor(grant.stack, request.name) : undefined;
    if (isSecret ? !secret : !access.capabilities.includes(request.name)) return "exists";
    const resource = resourceOf(request.kind, request.name);
    const checks = {
      allowlist: grant.resources.includes(resource),
      standing: !!access.holding(grant.principal, resource) && !access.principals.get(grant.principal).disabled,
      pull: !isSecret || secret.pull === "any" || (secret.pull === "reviewed" && grant.node_class === "reviewed"),
      budget: paid || grant.spent < grant.budget,
    };
    const proposed = Object.keys(checks).find((check) => !checks[check]);
    const { principal, spent } = grant;
    const facts = { ...request, checks, proposed, principal, spent, depth: depthOf(grant), version: secret?.version };
    return verdictOf(access.rules, facts);
  }
}
