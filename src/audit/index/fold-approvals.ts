import type { LedgerEvent } from "../../events/index.js";
import type { Grant } from "./grants.js";
import type { IndexTables } from "./index-tables.js";
import { term } from "./postings.js";
import { concerns, type EventOf } from "./registry.js";

export type ApprovalEvent = EventOf<"approvals">;

/** Keeps the life of each approval, and the run grants and uses that it let through. */
export class ApprovalFold {
  readonly #index: IndexTables;
  /** The approval that holds or allows the decision under way, whose events are all in one commit. */
  #gating: string | undefined;

  constructor(index: IndexTables) {
    this.#index = index;
  }

  add(event: LedgerEvent, grant: Grant | undefined): void {
    if (concerns("approvals", event)) this.#keep(event);
    else this.#addOther(event, grant);
  }

  #addOther(event: LedgerEvent, grant: Grant | undefined): void {
    const { type, position, data } = event;
    const { sql, postings } = this.#index;
    if (type === "PersonAdded" || type === "PersonLinked" || type === "PersonEnabled" || type === "PersonClaimLinked")
      sql.run("INSERT INTO voter_changes VALUES (?, ?)", position, JSON.stringify(event));

    const minted = type === "RunGrantMinted" || type === "RunGrantNarrowed" ? data.approved?.approval : undefined;
    const approval = minted ?? (type === "CredentialRefused" ? data.approval : this.#gating);
    if (approval === undefined) return;
    postings.add(term("approval", approval), position);
    if (minted !== undefined) sql.run("INSERT INTO approved VALUES (?, ?, ?)", position, approval, grant?.key);
    if (type === "SandboxOpened" || type === "CapabilityCalled" || type === "NetworkCalled")
      sql.run("INSERT INTO approved VALUES (?, ?, NULL)", position, approval);
    if (type !== "RequestDecided" && type !== "BudgetCharged") this.#gating = undefined;
  }

  #keep(event: ApprovalEvent): void {
    const { type, position, data } = event;
    const { sql, postings } = this.#index;
    sql.run("INSERT INTO approval_events VALUES (?, ?, ?, ?)", position, data.approval, type, JSON.stringify(event));
    postings.add(term("approval", data.approval), position);
    for (const person of "approvers" in data ? data.approvers : []) postings.add(term("person", person), position);
    const gates = type === "ApprovalRequested" || type === "ApprovalUsed" || type === "BreakGlassUsed";
    this.#gating = gates ? data.approval : undefined;
  }
}
