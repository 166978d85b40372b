import { Access } from "./access.js";
import { Applies } from "./applies.js";
import { Approvals } from "./approvals.js";
import { Credentials } from "./credentials.js";
import { Holds } from "./holds.js";
import { Leases } from "./leases.js";
import { People } from "./people.js";
import { demand, Refusal } from "./refusal.js";
import { Requests } from "./requests.js";
import { Retention } from "./retention.js";
import { RunGrants } from "./run-grants.js";
import { Team } from "./team.js";
import { Windows } from "./windows.js";

const within = (value, max) => value === undefined || (Number.isInteger(value) && value >= 1 && value <= max);
export const withinLimits = ({ ttl, budget }) => within(ttl, 3600) && within(budget, 1000);

/** One tenant as the rules describe it: one command at a time, with no events, storage or nodes that can fail. */
export class Model {
  access = new Access();
  credentials = new Credentials(
    this.access,
    (handle) => this.people.found(handle),
    (id, now) => this.grants.endMintedBy(id, now),
  );
  people = new People(this.access, this.credentials);
  applies = new Applies(this.access, this.people);
  retention = new Retention(this.access);
  approvals = new Approvals(this.access, this.credentials, this.people, this.retention);
  grants = new RunGrants(this.access, this.credentials, this.approvals);
  holds = new Holds(this.retention);
  leases = new Leases(this.access, this.grants);
  team = new Team(this.access);
  windows: Windows;
  requests: Requests;

  constructor(refusalWindowMs: number) {
    this.windows = new Windows(refusalWindowMs);
    this.requests = new Requests(this.access, this.grants, this.holds, this.windows, this.leases);
  }

  /** The fields that the answer must have. */
  answer(op, params, context) {
    const parts = [
      this.requests,
      this.grants,
      this.credentials,
      this.people,
      this.applies,
      this.approvals,
      this.access,
      this.holds,
      this.team,
    ];
    const part = parts.find((part) => op in part);
    try {
      // A use of a grant is judged by the grant alone.
      if (part !== this.requests) this.credentials.admit(op, context);
      demand(withinLimits(params), "invalid_arg");
      const answer = part[op](params, { ...context, caller: this.credentials.all.get(context.credential)?.caller });
      this.leases.follow(op, params, context);
      return answer;
    } catch (error) {
      if (error instanceof Refusal) return error.answer;
      throw error;
    }
  }

  /** The product chooses when it notices that time or an entry has run out. It answers false for one that it noticed too early. */
  notice({ type, at, actor, data }) {
    const now = Date.parse(at);
    if (!this.retention.notice({ type, at, data }) || !this.approvals.notice({ type, at, data })) return false;
    if (type.startsWith("Lease")) return this.leases.notice({ type, at, data });
    if (type === "RunGrantExpired") {
      const grant = this.grants.all.get(data.grant);
      return !this.grants.isLive(grant, now) && grant.end === "expired";
    }
    if (type === "RunGrantRevoked" && data.cause === "not_admitted") {
      const grant = this.grants.all.get(data.grant);
      return !grant.end && !this.grants.isHeld(grant, now) && grant.end === "not_admitted";
    }
    if (actor.kind !== "node") return true;
    if (type === "ControlEnded") return this.team.lapse(this.team.controls.get(data.control), now) === data.state;
    if (type === "SpawnEnded") return this.team.lapse(this.team.spawns.get(data.spawn), now) === "ended";
    return true;
  }
}
