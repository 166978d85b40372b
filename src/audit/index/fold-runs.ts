import type { RefusalReason } from "../../events/grants/requests.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import { leaseReference, scopeOfSources } from "./fold-leases.js";
import type { Grant } from "./grants.js";
import { type NetworkRoute, nobody, type Receipt } from "./handovers.js";
import type { IndexTables } from "./index-tables.js";
import { term } from "./postings.js";
import type { EventOf } from "./registry.js";

/** What `audit findings` reports of a run grant. Each is kept once for a grant, with where it first happened. */
export type MarkKind = "rule_override" | "over_budget" | "token_after_end" | "reviewed_child";

const endReasons: readonly RefusalReason[] = ["expired", "closed", "superseded", "revoked", "credential_ended"];

type OfNoGrant =
  "RunGrantMinted" | "RunGrantNarrowed" | "CredentialRevoked" | "LedgerRestored" | "StackRunStarted" | "SecretUsed";
type UnderGrant = Exclude<EventOf<"runs">, { type: OfNoGrant }>;

/** Keeps the life of each run grant, and what was handed over. */
export class RunFold {
  readonly #index: IndexTables;
  /** The checks that rules overrode in the presentation under way, by sandbox and name. */
  readonly #overrides = new Map<string, string>();

  constructor(index: IndexTables) {
    this.#index = index;
  }

  /** `grant` is the run grant that the event names, if it has been minted. */
  add(event: EventOf<"runs">, grant: Grant | undefined, hands: readonly string[]): void {
    const { type, position, rid, actor, data } = event;
    switch (type) {
      case "RunGrantMinted":
      case "RunGrantNarrowed":
        this.#mint(event, hands);
        break;
      case "CredentialRevoked":
        this.#index.grants.revokeLive(position, data.credential, data.credential);
        break;
      case "LedgerRestored":
        this.#index.grants.revokeLive(position, "the restore");
        break;
      case "StackRunStarted":
        this.#index.hands.keep(rid, hands);
        break;
      case "SecretUsed": {
        const { name, scope, version, target } = data;
        const route = JSON.stringify({ stack: actor.stack, rule: actor.rule, target });
        const how = { kind: "rule_use" as const, profile: nobody, route, overrode: "", hands: JSON.stringify(hands) };
        this.#index.handovers.add(position, nobody, { name, scope, version, ...how });
        break;
      }
      default:
        if (grant !== undefined) this.#addUnder(grant, event, hands);
    }
  }

  #mint(event: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">, hands: readonly string[]): void {
    const { grants, profiles } = this.#index;
    const parent = event.data.parent === undefined ? undefined : grants.find(event.data.parent);
    const grant = grants.mint(event, hands, parent);
    if (parent && event.data.node_class === "reviewed" && profiles.get(parent.profile).nodeClass === "unreviewed") {
      this.#mark("reviewed_child", grant, event.position, "", parent.id);
    }
  }

  #addUnder(grant: Grant, event: UnderGrant, hands: readonly string[]): void {
    const { type, position, rid, data } = event;
    const { grants, profiles } = this.#index;
    switch (type) {
      case "RequestDecided":
        if (data.verdict === "allow" && data.proposal !== "allow") this.#override(grant, position, data);
        return;
      case "BudgetCharged":
        grants.spend(grant, data.spent, position);
        if (data.spent > grant.budget) this.#mark("over_budget", grant, position);
        return;
      case "TokenIssued":
        this.#issue(grant, event, hands);
        break;
      case "SandboxOpened":
        for (const { sandbox, name, scope, version } of data.released)
          this.#handOver(grant, position, hands, { name, scope, version, kind: "release", route: sandbox }, sandbox);
        for (const lease of data.leases ?? []) this.#handOverLease(grant, position, hands, lease);
        break;
      case "CapabilityCalled":
        this.#handOver(
          grant,
          position,
          hands,
          { name: data.name, scope: "", version: 0, kind: "capability_call", route: "" },
          "",
        );
        this.#index.hands.keep(rid, [term("grant", grant.id), ...profiles.get(grant.profile).answerable, ...hands]);
        break;
      case "NetworkCalled":
      case "SecretEchoed": {
        const { name, scope, version, sandbox, origin } = data;
        const [kind, matched] =
          type === "NetworkCalled"
            ? (["use", { method: data.method, entry: data.entry }] as const)
            : (["echo"] as const);
        const route = JSON.stringify({ sandbox, origin, ...matched } satisfies NetworkRoute);
        this.#handOver(grant, position, hands, { name, scope, version, kind, route }, sandbox);
        break;
      }
      case "SandboxRefused":
      case "NetworkRefused":
      case "CapabilityRefused":
        // A rule that names an ended grant in an exec has presented no token.
        if (data.via !== "exec" && endReasons.includes(data.reason)) {
          this.#mark("token_after_end", grant, position, "", data.reason);
        }
        break;
      case "RunGrantClosed":
        grants.end(grant.key, position, data.reason === "superseded" ? "superseded" : "closed");
        break;
      case "RunGrantRevoked":
        grants.end(grant.key, position, "revoked");
        break;
      case "RunGrantExpired":
        grants.end(grant.key, position, "expired");
        break;
      default: {
        event satisfies never;
      }
    }
    if (this.#overrides.size > 0) this.#overrides.clear();
  }

  /** Most tokens are fetched by their grant's own minter, and those need no row. */
  #issue(grant: Grant, { position, actor, data }: LedgerEvent<"TokenIssued">, hands: readonly string[]): void {
    const minters = this.#index.profiles.get(grant.profile).hands;
    const others = hands.filter((each) => !minters.includes(each));
    this.#index.hands.keep(data.token_id, others);
    const text = "INSERT OR IGNORE INTO token_holders VALUES (?, ?, ?, ?)";
    // A person holds a token for as long as the credential that fetched it lasts, so that one stands for them.
    for (const each of others.filter((hand) => !hand.startsWith(term("person", "")))) {
      this.#index.sql.run(text, each, grant.key, Number(actor.kind !== "rule"), position);
    }
  }

  #override(grant: Grant, position: number, { sandbox, kind, name, checks }: EventData<"RequestDecided">): void {
    const failed = Object.entries(checks).flatMap(([check, passed]) => (passed ? [] : [check]));
    const key = `${sandbox ?? ""} ${kind === "lease" ? leaseReference(name) : name}`;
    if (!this.#overrides.has(key)) this.#overrides.set(key, failed.join(","));
    this.#mark("rule_override", grant, position, name, failed.join(", "));
  }

  #handOver(
    { key, profile }: Grant,
    position: number,
    behind: readonly string[],
    { name, scope, version, kind, route }: Pick<Receipt, "name" | "scope" | "version" | "kind" | "route">,
    sandbox: string,
  ): number {
    const overrode = this.#overrides.size === 0 ? "" : (this.#overrides.get(`${sandbox} ${name}`) ?? "");
    const hands = JSON.stringify(behind);
    return this.#index.handovers.add(position, key, { name, kind, profile, scope, version, route, overrode, hands });
  }

  #handOverLease(
    grant: Grant,
    position: number,
    behind: readonly string[],
    { sandbox, source, lease }: { sandbox: string; source: string; lease: string },
  ): void {
    const { sql, profiles, hands } = this.#index;
    const what = { name: leaseReference(source), scope: scopeOfSources(profiles.get(grant.profile).stack), version: 0 };
    const receipt = this.#handOver(grant, position, behind, { ...what, kind: "lease", route: sandbox }, sandbox);
    const text = "INSERT OR IGNORE INTO lease_handovers SELECT requested, ?, ? FROM leases WHERE id = ?";
    sql.run(text, position, receipt, lease);
    hands.keep(lease, behind);
  }

  #mark(kind: MarkKind, { key }: Grant, position: number, name = "", detail = ""): void {
    this.#index.sql.run("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?)", kind, key, name, detail, position);
  }
}
