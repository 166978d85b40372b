import { namedBy, pathsIn, resourceOf } from "./files.js";
import { pulls } from "./leases.js";
import { declaring, listing, routeOf } from "./network.js";
import { appOf, ownerOf, unique } from "./refusal.js";
import { depthOf } from "./run-grants.js";
import { policiesNamed, verdictOf } from "./verdict.js";

const futureMsMax = 60_000;
const inOrder = (record) =>
  Object.keys(record)
    .sort()
    .map((key) => [key, record[key]]);
const denied = (reason) => ({ status: "denied", reason });

/** What work asks for with a run grant: to open sandboxes, to call a capability, or to have a request sent. */
export class Requests {
  constructor(
    readonly access,
    readonly grants,
    readonly holds,
    readonly windows,
    readonly leases,
  ) {}

  open({ grant: id, token_id, sandboxes, exec }, context) {
    const grant = this.grants.all.get(id);
    const hard = this.#hardRefusal(grant, token_id, exec, context.now);
    if (hard) return denied(hard);
    if (!sandboxes.every((name) => grant.sandboxes[name])) return denied("sandbox_not_named");

    const opened = unique(sandboxes).map((name) => ({ name, ...grant.sandboxes[name] }));
    const paths = opened.flatMap(pathsIn);
    const variables = [
      ...opened.flatMap(({ env, values }) => Object.keys({ ...env, ...values })),
      ...paths.filter((path) => path.startsWith("$")).map((path) => path.slice(1)),
    ];
    if (unique(variables).length < variables.length) return denied("variable_conflict");
    const nested = paths.some((path) => paths.some((other) => other.startsWith(`${path}/`)));
    if (nested || unique(paths).length < paths.length) return denied("file_conflict");
    if (exec && grant.approved && grant.requester.kind !== "rule") return denied("not_requester");

    const requests = opened.flatMap(({ name: sandbox, env = {}, files = {} }) => {
      const slots = [
        ...inOrder(env).map(([variable, slot]) => ({ ...namedBy(slot), sandbox, env: variable })),
        ...inOrder(files).map(([file, slot]) => ({ ...namedBy(slot), sandbox, file })),
      ];
      return ["secret", "lease"].flatMap((first) => slots.filter(({ kind }) => kind === first));
    });
    const refusal = this.#decideAll(grant, requests, { kind: "opening", token_id }, context);
    return refusal ?? { status: "released", ...this.#handedOver(grant, opened) };
  }

  /** Secrets are in base64. A dotenv file is given as the variables that it sets. */
  #handedOver(grant, opened) {
    const value = ({ kind, name }) =>
      kind === "lease" ? this.leases.handOver(grant, name) : this.access.secretFor(grant.stack, name).value;
    const filled = (slots = {}) => Object.fromEntries(inOrder(slots).map(([at, slot]) => [at, value(namedBy(slot))]));
    const all = (part) => Object.assign({}, ...opened.map(part));
    const plain = (values = {}) => Object.fromEntries(inOrder(values).map(([name, text]) => [name, btoa(text)]));
    return {
      env: all(({ env }) => filled(env)),
      values: all(({ values }) => plain(values)),
      files: all(({ files }) => filled(files)),
      dotenv: all(({ dotenv, env, values }) => dotenv && { [dotenv]: { ...filled(env), ...plain(values) } }),
    };
  }

  call({ grant: id, token_id, name, input }, context) {
    const grant = this.grants.all.get(id);
    const hard = this.#hardRefusal(grant, token_id, undefined, context.now);
    if (hard) return denied(hard);
    const use = { kind: "call", token_id, shown: input };
    return this.#decideAll(grant, [{ kind: "capability", name, input }], use, context) ?? { status: "called" };
  }

  /** No refusal is answered from memory. */
  use({ grant: id, token_id, ...asked }, context) {
    const { now, ruleRuns } = context;
    const grant = this.grants.all.get(id);
    const hard = this.#hardRefusal(grant, token_id, undefined, now);
    if (hard) return denied(hard);
    if (declaring(grant.sandboxes, asked.origin).length === 0) return denied("origin_not_named");
    const { sandbox, secret: name } = routeOf(grant.sandboxes, asked) ?? {};
    if (!sandbox) return denied("path_not_listed");
    const request = { kind: "secret", verb: "use", name, sandbox, ...asked, ...this.#opAnswers(ruleRuns[sandbox]) };
    const policies = [];
    const refusal = this.#decide(grant, request, false, policies);
    if (refusal) return denied(refusal);
    const { origin, method, path, body = "" } = asked;
    const line = listing(grant.sandboxes[sandbox].network[origin], method, path);
    const use = { kind: "network", token_id, shown: [origin, method, path, body, line] };
    const held = this.#held(grant, [request], policies, use, context);
    if (held) return held;
    grant.spent += 1;
    return { status: "used", sent: this.access.secretFor(grant.stack, name).value };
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

  #held(grant, requests, policies, { token_id, ...use }, context) {
    const asked = unique(requests.map(({ sandbox, kind, name }) => `${sandbox} ${kind} ${name}`)).sort();
    const fetcher = this.grants.tokens.get(token_id)?.fetcher;
    return this.grants.approvals.clearUse(policies, { ...use, grant, fetcher, asked }, context);
  }

  /** Answers the refusal, if there is one. */
  #decideAll(grant, requests, use, context) {
    const { now, node, answered, ruleRuns } = context;
    const { windows } = this;
    // Capabilities that neither a stack nor the grant names share one window, so invented names cannot flood.
    const isKnown = (name) => [...this.access.capabilities, ...grant.resources].includes(name);
    const keyOf = ({ kind, name, sandbox }) =>
      `${grant.id} ${kind} ${kind !== "capability" || isKnown(name) ? name : "invented"} ${sandbox}`;
    const remembered = requests.map((request) => windows.find(node, keyOf(request), now)).find(Boolean);
    // An approval whose expiry this very use records was still open when the use was decided.
    const waits = context.expiresApproval || this.grants.approvals.holdsUseOf(grant);
    if (remembered && !waits) return denied(remembered.reason);

    const { spent } = grant;
    const policies = [];
    const paid = new Set();
    for (const request of requests) {
      const key = keyOf(request);
      const ruleRun = ruleRuns[`${request.sandbox ?? ""} ${request.env ?? ""} ${request.file ?? ""}`.trim()];
      const reason = this.#decide(grant, { ...request, ...this.#opAnswers(ruleRun) }, paid.has(key), policies);
      if (reason && remembered) {
        grant.spent = spent;
        return denied(remembered.reason);
      }
      if (reason) {
        if (answered) windows.open(node, key, now, { reason });
        return denied(reason);
      }
      if (!paid.has(key)) grant.spent += 1;
      paid.add(key);
    }
    const held = this.#held(grant, requests, policies, use, context);
    if (held) grant.spent = spent;
    return held;
  }

  /** `calls` has the place in the ledger's order of each op that this request's rules called. */
  #opAnswers({ calls = {}, outage = false } = {}) {
    const latest = this.holds.latestAt(calls["notebook/read"]);
    return {
      latestHold: latest.type,
      called: (op) => op in calls || outage,
      failed: (op) => outage || this.access.suspendedAt(calls[op]) || (op === "notebook/read" && latest.erased),
    };
  }

  /** It adds to `policies` those that the rules name. */
  #decide(grant, request, paid, policies) {
    const { access } = this;
    const isSecret = request.kind === "secret";
    const secret = isSecret ? access.secretFor(grant.stack, request.name) : undefined;
    const source = request.kind === "lease" ? access.files.sourceOf(grant.stack, request.name) : undefined;
    if (request.kind === "capability" ? !access.capabilities.includes(request.name) : !secret && !source)
      return "exists";
    if (isSecret && access.files.managers.includes(request.name)) return "manager_secret";
    const resource = resourceOf(request.kind, request.name, request.verb);
    const checks = {
      allowlist: grant.resources.includes(resource),
      standing: !!access.holding(grant.principal, resource) && !access.principals.get(grant.principal).disabled,
      pull: request.kind === "capability" || request.verb === "use" || pulls(secret ?? source, grant),
      budget: paid || grant.spent < grant.budget,
    };
    const proposed = Object.keys(checks).find((check) => !checks[check]);
    const { principal, spent } = grant;
    const facts = { ...request, checks, proposed, principal, spent, depth: depthOf(grant), version: secret?.version };
    const named = policiesNamed(access.rules, facts);
    policies.push(...named);
    const unknown = named.some((name) => !this.grants.approvals.policy(name));
    return verdictOf(access.rules, facts) ?? (unknown ? "unknown_policy" : undefined);
  }
}
