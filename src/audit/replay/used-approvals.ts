import type { State } from "../../projections/state.js";
import { askedInWords } from "../approval-record.js";
import { isGating } from "./approval-replayers.js";
import { findingsListedMax, type ReplayReport, type UsedApproval } from "./shapes.js";
import type { RecordedDecision } from "./walk.js";

type Result = UsedApproval["result"];

/** Who approved what, as a replay finds it. A use is no better than the request and the votes that led to it. */
export class UsedApprovals {
  readonly #used: UsedApproval[] = [];
  readonly #doubted = new Map<string, Result>();
  #count = 0;

  add({ events, outcome }: RecordedDecision, state: State, own: Result): void {
    const event = events.find(isGating) ?? outcome;
    if (!("digest" in event.data && "approval" in event.data)) return;
    const { approval, run } = event.data;
    const result = own === "mismatched" ? own : (this.#doubted.get(approval) ?? own);
    if (result !== "matched") this.#doubted.set(approval, result);
    if (event.type !== "ApprovalUsed" && event.type !== "BreakGlassUsed") return;

    const asked = event.type === "BreakGlassUsed" ? event.data : state.approvals.get(approval);
    if (asked === undefined) return;
    const by =
      event.type === "ApprovalUsed"
        ? { approvers: event.data.approvers }
        : { approvers: [], break_glass: event.data.person };
    const { position, at } = event;
    this.#count += 1;
    this.#used.push({ position, at, approval, state: "used", ...askedInWords({ ...asked, run }), ...by, result });
    if (this.#used.length > findingsListedMax) this.#used.shift();
  }

  report(): Pick<ReplayReport, "approvals" | "approvals_used"> {
    return this.#count === 0 ? {} : { approvals_used: this.#count, approvals: this.#used };
  }
}
