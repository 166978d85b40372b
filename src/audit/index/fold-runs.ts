import type { EventData, LedgerEvent } from "../../events/index.js";
import type { AuditIndex } from "./audit-index.js";
import type { EndCause, Grant } from "./grants.js";
import { nobody } from "./handovers.js";

/** What `audit findings` reports of a run grant. Each is kept once for a grant, with where it first happened. */
export type MarkKind = "rule_override" | "over_budget" | "token_after_end" | "reviewed_child";

const endReasons: readonly string[] = ["expired", "closed", "superseded", "revoked"] satisfies EndCause[];

/** Keeps the life of each run grant, and what was handed over. */
export class RunFold {
  readonly #index: AuditIndex;
  /** The checks that rules overrode in the presentation under way, by sandbox and name. */
  readonly #overrides = new Map<string, string>();

  constructor(index: AuditIndex) {
    this.#index = index;
  }

  /** `grant` is the run grant that the event names, if it has been minted. */
  add(event: LedgerEvent, grant: Grant | undefined): void {
    const { type, position, actor, data } = event;
    if (grant !== undefined) this.#addUnder(grant, event);
    else if (type === "RunGrantMinted" || type === "RunGrantNarrowed") this.#mint(event);
    else if (type === "CredentialRevoked") this.#index.grants.revokeLive(position, data.credential, data.credential);
    else if (type === "LedgerRestored") this.#index.grants.revokeLive(position, "the restore");
    else if (type === "SecretUsed") {
      const { name, scope, version, target } = data;
      const route = JSON.stringify({ stack: actor.stack, rule: actor.rule, target });
      const receipt = { name, kind: "rule_use" as const, profile: nobody, scope, version, route, overrode: "" };
      this.#index.handovers.add(position, nobody, receipt);
    }
  }

  #mint(event: LedgerEvent<"RunGrantMinted" | "RunGrantNarrowed">): void {
    const { grants, profiles } = this.#index;
    const parent = event.data.parent === undefined ? undefined : grants.find(event.data.parent);
    const grant = grants.mint(event, parent);
    if (parent && event.data.node_class === "reviewed" && profiles.get(parent.profile).nodeClass === "unreviewed") {
      this.#mark("reviewed_child", grant, event.position, "", parent.id);
    }
  }

  #addUnder(grant: Grant, { type, position, data }: LedgerEvent): void {
    const { grants } = this.#index;
    switch (type) {
      case "RequestDecided":
        if (data.verdict === "allow" && data.proposal !== "allow") this.#override(grant, position, data);
        return;
      case "BudgetCharged":
        grants.spend(grant, data.spent, position);
        if (data.spent > grant.budget) this.#mark("over_budget", grant, position);
        return;
      case "SandboxOpened":
        for (const { sandbox, ...secret } of data.released) this.#handOver(grant, position, secret, sandbox);
        break;
      case "CapabilityCalled":
        this.#handOver(grant, position, { name: data.name, scope: "", version: 0 });
        break;
      case "SandboxRefused":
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
    }
    if (this.#overrides.size > 0) this.#overrides.clear();
  }

  #override(grant: Grant, position: number, { sandbox, name, checks }: EventData<"RequestDecided">): void {
    const failed = Object.entries(checks).flatMap(([check, passed]) => (passed ? [] : [check]));
    const key = `${sandbox ?? ""} ${name}`;
    if (!this.#overrides.has(key)) this.#overrides.set(key, failed.join(","));
    this.#mark("rule_override", grant, position, name, failed.join(", "));
  }

  #handOver(
    { key, profile }: Grant,
    position: number,
    { name, scope, version }: { name: string; scope: string; version: number },
    sandbox?: string,
  ): void {
    const kind = sandbox === undefined ? "capability_call" : "release";
    const route = sandbox ?? "";
    const overrode = this.#overrides.size === 0 ? "" : (this.#overrides.get(`${route} ${name}`) ?? "");
    this.#index.handovers.add(position, key, { name, kind, profile, scope, version, route, overrode });
  }

  #mark(kind: MarkKind, { key }: Grant, position: number, name = "", detail = ""): void {
    this.#index.sql.run("INSERT OR IGNORE INTO marks VALUES (?, ?, ?, ?, ?)", kind, key, name, detail, position);
  }
}
