import { isDeepStrictEqual } from "node:util";
import { Layer } from "../../src/projections/layer.js";
import { applyEvent, tableNames, tablesOver } from "../../src/projections/state.js";
import { AdmissionLaw } from "./admission-law.js";
import { ApprovalLaw } from "./approval-law.js";
import { CredentialLaw } from "./credential-law.js";
import { law, uphold } from "./law.js";

const lineOf = (grant) => (grant ? [grant, ...lineOf(grant.parent)] : []);
const namesIn = (sandboxes) =>
  sandboxes.flatMap(({ env, files = [], uses = [], leases = [], capabilities }) => [
    ...leases.map(({ source }) => `lease:${source}`),
    ...[...env, ...files].map(({ secret }) => `secret:${secret}`),
    ...uses.map((secret) => `use:${secret}`),
    ...capabilities,
  ]);

/** What must hold of any ledger, whatever the model says. Give it each stored event in turn; it throws at a breach. */
export class Laws {
  #grants = new Map();
  #revokedCredentials = new Set();
  #credentialLaw = new CredentialLaw();
  #admissionLaw = new AdmissionLaw();
  #approvalLaw = new ApprovalLaw();
  #requests = [];
  /** The text of each stack file, by its hash. */
  #texts = new Map();
  /** The manifest of each version of `_grant`. */
  #manifests = new Map();
  /** The generation that each control aims at. */
  #targets = new Map();
  /** The generations whose teardown was authorized. */
  #effects = new Set();
  #results = new Set();

  observe(event) {
    this[event.type]?.(event.data, event);
    this.#credentialLaw.observe(event);
    this.#admissionLaw.observe(event);
    this.#approvalLaw.observe(event);
  }

  /** `durable` is what the store gained between the request and the moment that its values were handed over. */
  handedOver(rid, durable) {
    const recorded = durable.filter(
      (event) => ["SandboxOpened", "NetworkCalled"].includes(event.type) && event.rid === rid,
    );
    uphold(law.durable, recorded.length === 1, { rid });
  }

  /** `states` were built commit by commit, through caches, conflicts and restarts. */
  rebuilt(events, states) {
    const fresh = tablesOver(() => new Layer());
    for (const event of events) applyEvent(fresh, event);
    const plain = (table) => JSON.parse(JSON.stringify(table.scan()));
    for (const table of tableNames) {
      const rows = plain(fresh[table]);
      for (const state of states) uphold(law.replayed, isDeepStrictEqual(plain(state[table]), rows), { table });
    }
  }

  #isLive(grant, { at }) {
    const hasEnded = (one) => one.ended || one.expires_at <= at || this.#revokedCredentials.has(one.minter);
    return !lineOf(grant).some(hasEnded);
  }

  RunGrantMinted(data, { actor }) {
    const parent = this.#grants.get(data.parent);
    const key = `${data.stack.split("/")[0]} ${data.run}`;
    const grant = { ...data, parent, minter: actor.kind === "admin" ? undefined : actor.id, spent: 0 };
    if (this.#grants.has(key)) this.#grants.get(key).ended = true;
    this.#grants.set(data.grant, grant).set(key, grant);
  }

  RunGrantNarrowed(data, event) {
    this.RunGrantMinted(data, event);
    const parent = this.#grants.get(data.parent);
    const inParent = namesIn(data.sandboxes).every((name) => namesIn(parent.sandboxes).includes(name));
    uphold(law.narrower, inParent && data.expires_at <= parent.expires_at && lineOf(parent).length <= 4, event);
    uphold(law.ended, this.#isLive(parent, event), event);
    parent.spent += data.budget;
    uphold(law.conserved, parent.spent <= parent.budget, event);
  }

  RunGrantClosed = ({ grant }) => Object.assign(this.#grants.get(grant), { ended: true });
  RunGrantRevoked = this.RunGrantClosed;
  RunGrantExpired = this.RunGrantClosed;
  CredentialRevoked = ({ credential }) => this.#revokedCredentials.add(credential);

  StackFileStored = ({ hash, part, text }) => this.#texts.set(hash, (part === 0 ? "" : this.#texts.get(hash)) + text);

  StacksActivated({ stacks }) {
    for (const { name, version, manifest } of stacks) if (name === "_grant") this.#manifests.set(version, manifest);
  }

  /** That rules ran is not enough: the decision must name one whose stored text allows. */
  #saysAllow(ruling) {
    if (ruling?.file === undefined) return false;
    const files = JSON.parse(this.#texts.get(this.#manifests.get(ruling.version)));
    return /@grant\.res\.allow = true/.test(this.#texts.get(files[ruling.file]));
  }

  RequestDecided(data, { rid }) {
    if (this.#requests[0]?.rid !== rid) this.#requests = [];
    this.#requests.push({ ...data, rid, charged: false });
  }

  BudgetCharged(data, event) {
    const [grant, request] = [this.#grants.get(data.grant), this.#requests.at(-1)];
    grant.spent += 1;
    const owed = request?.rid === event.rid && request.verdict === "allow" && !request.charged;
    const covered = grant.spent <= grant.budget;
    uphold(law.conserved, owed && data.spent === grant.spent && request.checks.budget === covered, event);
    uphold(law.conserved, covered || this.#saysAllow(request.rules), event);
    request.charged = true;
  }

  #used(grant, items, event) {
    uphold(law.ended, this.#isLive(this.#grants.get(grant), event), event);
    const charged = this.#requests.filter(({ rid, charged }) => rid === event.rid && charged);
    const listed = (list) => list.map(({ sandbox, name }) => `${sandbox} ${name}`).sort();
    uphold(law.conserved, isDeepStrictEqual(listed(charged), listed(items)), event);
  }

  SandboxOpened = ({ grant, released, leases = [] }, event) =>
    this.#used(grant, [...released, ...leases.map(({ sandbox, source }) => ({ sandbox, name: source }))], event);
  NetworkCalled = (data, event) => this.#used(data.grant, [data], event);
  CapabilityCalled = ({ grant, name }, event) => this.#used(grant, [{ name }], event);

  ControlRequested({ control, state, team, agent, generation }) {
    if (state !== "pending") this.#results.add(control);
    this.#targets.set(control, `${team} ${agent} ${generation}`);
  }

  ControlAuthorized({ control }, event) {
    const target = this.#targets.get(control);
    uphold(law.once, !this.#effects.has(target) && !this.#results.has(control), event);
    this.#effects.add(target);
  }

  ControlEnded({ control }, event) {
    uphold(law.once, !this.#results.has(control), event);
    this.#results.add(control);
  }
  ControlRefused = this.ControlEnded;
}
