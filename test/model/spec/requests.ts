import { resourceOf } from "./files.js";
import { appOf, ownerOf, unique } from "./refusal.js";
import { depthOf } from "./run-grants.js";
import { verdictOf } from "./verdict.js";

const futureMsMax = 60_000;
const denied = (reason) => ({ status: "denied", reason });

/** What work asks for with a run grant: to open sandboxes, or to call a capability. */
export class Requests {
  constructor(
    readonly access,
    readonly grants,
    readonly holds,
    readonly windows,
  ) {}

  open({ grant: id, token_id, sandboxes, exec }, context) {
    const grant = this.grants.all.get(id);
    const hard = this.#hardRefusal(grant, token_id, exec, context.now);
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

  call({ grant: id, token_id, name, input }, context) {
    const grant = this.grants.all.get(id);
    const refusal =
      this.#hardRefusal(grant, token_id, undefined, context.now) ??
      this.#decideAll(grant, [{ kind: "capability", name, input }], context);
    return refusal ? denied(refusal) : { status: "called" };
  }

  #hardRefusal(grant, token, exec, now) {
    if (!grant) return "unknown_grant";
    if (exec && ownerOf(exec.stack) !== ownerOf(grant.stack)) return "other_stack";
    if (!this.grants.isHeld(grant, now)) return grant.end;
    if (token && this.grants.tokenHasEnded(token, now)) return "credential_ended";
    if (token && !this.grants.fetcherMayHold(token, now)) return "not_admitted";
    if (grant.issuedAt > now + futureMsMax) return "clock_skew";
    if (this.access.suspended) return "tenant_suspended";
    if (exec && (exec.workspace !== grant.workspace || appOf(exec.stack) !== appOf(grant.stack))) {
      return "other_workspace";
    }
  }

  #decideAll(grant, requests, { now, node, answered, ruleRuns }) {
    const { windows } = this;
    // Capabilities that neither a stack nor the grant names share one window, so invented names cannot flood.
    const isKnown = (name) => [...this.access.capabilities, ...grant.resources].includes(name);
    const keyOf = ({ kind, name, sandbox }) =>
      `${grant.id} ${kind} ${kind === "secret" || isKnown(name) ? name : "invented"} ${sandbox}`;
    const remembered = requests.map((request) => windows.find(node, keyOf(request), now)).find(Boolean);
    if (remembered) return remembered.reason;

    const paid = new Set();
    for (const request of requests) {
      const key = keyOf(request);
      const ruleRun = ruleRuns[`${request.sandbox ?? ""} ${request.env ?? ""}`.trim()];
      const reason = this.#decide(grant, { ...request, ...this.#opAnswers(ruleRun) }, paid.has(key));
      if (reason) {
        if (answered) windows.open(node, key, now, { reason });
        return reason;
      }
      if (!paid.has(key)) grant.spent += 1;
      paid.add(key);
    }
  }

  /** `calls` has the place in the ledger's order of each op that this request's rules called. */
  #opAnswers({ calls = {}, outage = false } = {}) {
    return {
      latestHold: this.holds.latestAt(calls["notebook/read"]),
      called: (op) => op in calls || outage,
      failed: (op) => outage || this.access.suspendedAt(calls[op]),
    };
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
