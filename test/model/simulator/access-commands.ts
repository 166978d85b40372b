import { tenantStack } from "../spec/files.js";
import { appOf } from "../spec/refusal.js";
import { AccessFiles, drawClaims, handles, idpGroups, ownSecretName } from "./access-files.js";
import { admin } from "./callers.js";
import { appStacks, secretNames } from "./stacks.js";

const emailOf = (handle) => `${handle}@example.com`;

/** Accounts at the people's issuer: the first of two people, a second of one, and strangers'. */
const accounts = [
  ...["ana", "ana", "ana", "bo", "bo", "bo", "late"].map((handle) => ({ sub: handle, email: emailOf(handle) })),
  { sub: "ana-again", email: emailOf("ana") },
  { sub: "bo-again", email: emailOf("bo") },
  { sub: "unverified" },
  { sub: "stranger", email: emailOf("stranger") },
];

/** Draws applies of access files, and what people and workloads do under them. */
export class AccessCommands {
  #tokens = 0;
  #lastSignIn;

  constructor(
    readonly dice,
    readonly model,
    readonly callers,
    readonly grants,
  ) {
    this.files = new AccessFiles(dice, model, callers.now);
  }

  /** Each is drawn once the round before it is over. */
  *setUp() {
    yield handles.map((handle) =>
      admin("person/add", { handle, email: handle === "kim" ? undefined : emailOf(handle) }),
    );
    while (!this.model.applies.inForce[tenantStack]) yield [admin("stack/apply", { stacks: this.#tenant() })];
    yield appStacks.map((stack) => admin("stack/apply", { stacks: { [stack]: this.files.stack(stack) } }));
  }

  choices() {
    const { dice, callers } = this;
    const person = () => dice.mostly(dice.pick(handles), 20, [emailOf("ana"), "guest-0", "guest-1", "late"]);
    const disabled = () => dice.pick([...this.model.people.all.values()].filter((one) => one.disabled))?.handle;
    const ttl = () => dice.pick([undefined, 8, 120]);
    return [
      [60, () => this.signInWorkload()],
      [60, () => this.signInPerson()],
      [12, () => callers.asAdmin("token/create", { role: "person", person: dice.pick(handles), ttl: ttl() })],
      [6, () => callers.asAdmin("token/create", { role: "operator", ttl: ttl() })],
      [230, () => this.mint()],
      [60, () => this.narrowOwn()],
      [70, () => this.onGrantOfAnyone()],
      [25, () => this.setSecret()],
      [
        4,
        () =>
          callers.asAdmin("person/add", {
            handle: dice.pick(["late", "kim"]),
            email: emailOf(dice.pick(["late", "bo"])),
          }),
      ],
      [6, () => callers.asAdmin("person/disable", { person: person() })],
      [6, () => callers.asAdmin("person/erase", { person: person() })],
      [20, () => disabled() && callers.asAdmin("person/enable", { person: disabled() })],
      [12, () => this.driftOfOwnSecret()],
      [8, () => this.undoneDrift()],
      [25, () => this.apply(this.edit())],
      [20, () => this.editUnderGrant()],
      [3, () => this.rollBack(dice.pick([tenantStack, ...appStacks]))],
      [3, () => this.prune()],
      [1, () => this.apply({ web: this.files.trespassing() })],
      [4, () => ({ ...this.apply({ jobs: this.files.withFleetToggled() }), crashes: dice.percent(60) })],
    ];
  }

  #tenant() {
    return { [tenantStack]: this.files.tenant() };
  }

  /** The stacks of one apply: mostly one, and at times several. */
  edit() {
    const { dice, files } = this;
    const one = () => {
      const stack = dice.pick([tenantStack, tenantStack, "web", ...appStacks]);
      return stack === tenantStack ? this.#tenant() : { [stack]: files.edit(stack) };
    };
    return { ...one(), ...(dice.percent(20) && one()) };
  }

  apply(stacks, prune = false) {
    return this.callers.asAdmin("stack/apply", { stacks, prune, overwrite_drift: this.dice.percent(70) });
  }

  /** A declared grant is revoked by hand, at about the time that its stack is applied or rolled back. */
  undoneDrift() {
    const { dice } = this;
    const { files } = this.model.access;
    const { name: principal, stack } = dice.pick(files.principals.filter(({ actors }) => actors.length > 0)) ?? {};
    if (!principal) return undefined;
    const revoke = admin("grant/revoke", { principal, kind: "secret", name: dice.pick(secretNames) }, stack);
    const undo = dice.percent(50) ? this.rollBack(stack) : this.apply({ [stack]: files.stacks[stack] });
    return [revoke, { ...undo, turnsMax: 10 }];
  }

  /** A recent grant of a person or workload that still has some use. */
  #grant() {
    const usable = ({ caller, end, expiresAt }) => caller && !end && this.callers.now() < expiresAt;
    return this.dice.pick(this.model.grants.recent.filter(usable));
  }

  editUnderGrant() {
    const grant = this.#grant();
    const stack = grant && appOf(grant.stack);
    if (!grant || this.model.access.files.principal(grant.principal)?.stack !== stack) return undefined;
    // The uses start late, so that some fall between the activation and the sweep that follows it.
    const use = () => ({ ...this.#useOf(grant), turnsMax: 25 });
    return [this.apply({ [stack]: this.files.edit(stack, grant) }), use(), use(), use()];
  }

  #useOf({ id, stack, credential, sandboxes }) {
    const op = this.dice.pick(["open", "open", "token", "delegate/get", "delegate/renew"]);
    if (op !== "open") return this.callers.using(this.model.credentials.all.get(credential), stack, op, { id });
    return { op, params: { grant: id, sandboxes: Object.keys(sandboxes).slice(0, 1) }, actor: { kind: "run" } };
  }

  rollBack(name) {
    const { dice } = this;
    const version = Math.max(1, this.model.applies.versions.get(name).length - dice.below(4));
    return this.callers.asAdmin("stack/rollback", { name, version, overwrite_drift: dice.percent(50) });
  }

  /** Everything in force but one stack. With `TENANT.yaml` gone, the others name groups that do not exist. */
  prune() {
    const gone = this.dice.pick(["jobs", "jobs", "web/canary", tenantStack]);
    const kept = Object.entries(this.model.applies.inForce).filter(([name]) => name !== gone);
    const of = (part) => Object.fromEntries(kept.map(([name, version]) => [name, version[part]]));
    return { ...this.apply(of("files"), true), means: of("means") };
  }

  /** A new token, and now and then the last one again. */
  #signIn(issuer, claimed, account?) {
    const { url } = this.model.access.files.tenant.issuers[issuer] ?? {};
    if (!url) return undefined;
    if (this.#lastSignIn && this.dice.percent(10)) return this.#lastSignIn;
    // An apply may move the issuer between a token's check and its decision.
    const issuer_url = this.dice.mostly(url, 2, [`https://${issuer}.example.org`]);
    const params = { token: `token-${this.#tokens++}`, identity: { issuer, issuer_url, ...claimed }, account };
    this.#lastSignIn = { op: "sign-in", params, actor: { kind: "node" } };
    return this.#lastSignIn;
  }

  signInWorkload() {
    return this.#signIn(this.dice.mostly("ci", 20, ["cluster"]), { claims: drawClaims(this.dice) });
  }

  signInPerson() {
    const { dice } = this;
    const idp_groups = idpGroups.filter(() => dice.percent(50));
    return this.#signIn("sso", { idp_groups }, { ...dice.pick(accounts), newcomer: `guest-${dice.below(8)}` });
  }

  #signedIn(suits = (_caller) => true) {
    return this.callers.live(({ caller }) => caller && suits(caller));
  }

  /** Mostly within one of the caller's entries, and else past one ceiling, or for a principal that has none. */
  #terms({ caller }, principal) {
    const { dice } = this;
    const entry = dice.pick(this.model.access.files.entriesOf(caller, principal, this.callers.now())) ?? principal;
    const sandbox = () => dice.pick(dice.mostly(entry.sandboxes, 8, [principal.sandboxes])) ?? "one";
    const upTo = (ceiling) => dice.mostly(undefined, 35, [ceiling, ceiling, ceiling + 1]);
    return {
      principal: principal.name,
      run: `run-${dice.below(200)}`,
      allow: Array.from({ length: 1 + dice.below(2) }, sandbox),
      ttl: upTo(entry.ttl ?? 120),
      budget: upTo(entry.budget ?? 12),
      node_class: dice.mostly(undefined, 20, ["reviewed", "unreviewed"]),
    };
  }

  mint() {
    const { dice, callers } = this;
    const { files } = this.model.access;
    const declared = files.principals.filter(({ actors }) => actors.length > 0);
    const theirs = (caller) => declared.filter((one) => files.entriesOf(caller, one, callers.now()).length > 0);
    const credential = this.#signedIn((caller) => theirs(caller).length > 0 || dice.percent(20));
    const principal = credential && ((dice.percent(90) && dice.pick(theirs(credential.caller))) || dice.pick(declared));
    if (!principal) return undefined;
    const stack = dice.mostly(principal.stack, 8, ["web/_mail", ...appStacks]);
    return callers.using(credential, stack, "delegate/mint", this.#terms(credential, principal));
  }

  narrowOwn() {
    const parent = this.#grant();
    const principal = this.model.access.files.principal(parent?.principal);
    if (!principal) return undefined;
    const credential = this.model.credentials.all.get(parent.credential);
    const budget = Math.max(1, Math.floor((parent.budget - parent.spent) / 2));
    const within = { parent: parent.id, budget, allow: Object.keys(parent.sandboxes).slice(0, 1) };
    return this.callers.using(credential, parent.stack, "delegate/mint", {
      ...this.#terms(credential, principal),
      ...within,
    });
  }

  /** With another sign-in of the grant's own person, with an operator's, or with anyone's. */
  onGrantOfAnyone() {
    const { dice } = this;
    const grant = this.#grant();
    if (!grant) return undefined;
    const credential = this.#signedIn(
      dice.pick([
        ({ person }) => person && person === grant.caller.person,
        (caller) => this.model.access.files.hasRole(caller, "operator"),
        () => true,
      ]),
    );
    const op = dice.pick(["token", "token", "token", "delegate/renew", "delegate/get", "delegate/close"]);
    return credential && this.callers.using(credential, grant.stack, op, { id: grant.id });
  }

  setSecret() {
    const { dice } = this;
    const stack = dice.pick(appStacks);
    const credential = this.#signedIn((caller) => this.model.access.files.edits(caller, stack) || dice.percent(10));
    const { params } = this.grants.setSecret(dice.mostly(ownSecretName, 20, secretNames));
    return credential && this.callers.using(credential, dice.mostly(stack, 5, [undefined]), "secret/set", params);
  }

  driftOfOwnSecret() {
    const { dice } = this;
    const [name, stack] = [ownSecretName, dice.pick(appStacks)];
    if (dice.percent(15)) return admin("secret/revoke", { name }, stack);
    return admin("secret/policy", { name, pull: dice.pick(["none", "reviewed", "any"]) }, stack);
  }
}
