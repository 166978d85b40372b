import { admin } from "./callers.js";
import { homeOf, principals, sandboxNames } from "./stacks.js";

/** Draws the making and ending of credentials, and commands that race those ends. */
export class CredentialCommands {
  constructor(
    readonly dice,
    readonly model,
    readonly callers,
    readonly grants,
  ) {}

  choices() {
    return [
      [32, () => this.create()],
      [18, () => this.revokeInUse()],
      [30, () => this.useExpiring()],
      [3, () => this.revokeFetcher()],
      [6, () => this.contain()],
    ];
  }

  create() {
    const { dice } = this;
    const principal = dice.pick(principals);
    const runner = () => ({
      ...{ role: "runner", principal, stack: dice.mostly(homeOf[principal], 10, ["web/canary"]) },
      allow: sandboxNames.filter((name) => name === "one" || dice.percent(80)),
      ...(dice.percent(60) && { node_class: "reviewed" }),
    });
    const terms = dice.weighted([
      [4, () => ({ role: "stack", stack: dice.pick(["web", "web", "web/canary", "web/canary", "jobs"]) })],
      [3, runner],
      [2, () => ({ role: "admin" })],
      [2, () => ({ role: "auditor" })],
    ])();
    return this.callers.asAdmin("token/create", { ...terms, ttl: dice.pick([undefined, undefined, 8, 20, 120]) });
  }

  /** Something that this credential may ask for. */
  use(credential) {
    const { callers, grants, dice } = this;
    const { role, stack = "web" } = credential;
    if (role === "runner") return grants.mintAsRunner(credential);
    if (role === "admin" && dice.percent(40)) return callers.using(credential, stack, "token/create", { role });
    const grant = grants.grant();
    return (
      grant && callers.using(credential, grant.stack, role === "auditor" ? "delegate/get" : "token", { id: grant.id })
    );
  }

  /** Its commands start late, so that some are admitted before the revocation and decided after it. */
  revokeInUse() {
    const credential = this.callers.live(() => true);
    if (!credential) return undefined;
    const uses = [1, 2, 3].flatMap(() => this.use(credential) ?? []).map((use) => ({ ...use, turnsMax: 14 }));
    return [admin("token/revoke", { id: credential.id }), ...uses];
  }

  /** The round's clock will jump to `endsAt`. */
  useExpiring() {
    const credential = this.callers.live(({ expiresAt }) => expiresAt <= this.callers.now() + 8000);
    const uses = credential ? [1, 2].flatMap(() => this.use(credential) ?? []) : [];
    return uses.map((use) => ({ ...use, endsAt: credential.expiresAt }));
  }

  /** The credential behind a recent token for a live grant that another minted. */
  fetcher() {
    const borrowed = ({ grant, fetcher }) => !grant.end && fetcher !== grant.credential;
    const fetchers = this.model.grants.recentTokens.filter(borrowed).map(({ fetcher }) => fetcher);
    return this.dice.pick(this.model.credentials.recent.filter(({ id }) => fetchers.includes(id)));
  }

  revokeFetcher() {
    const credential = this.fetcher();
    return credential && this.callers.asAdmin("token/revoke", { id: credential.id });
  }

  contain() {
    const credential = (this.dice.percent(50) && this.fetcher()) || this.dice.pick(this.model.credentials.recent);
    return credential && this.callers.asAdmin("delegate/contain", { credential: credential.id });
  }
}
