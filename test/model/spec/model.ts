import { Access } from "./access.js";
import { demand, Refusal } from "./refusal.js";
import { Requests } from "./requests.js";
import { RunGrants } from "./run-grants.js";
import { Team } from "./team.js";

const within = (value, max) => value === undefined || (Number.isInteger(value) && value >= 1 && value <= max);

/** One tenant as the rules describe it: one command at a time, with no events, storage or nodes that can fail. */
export class Model {
  access = new Access();
  grants = new RunGrants(this.access);
  team = new Team(this.access);
  requests: Requests;

  constructor(refusalWindowMs: number) {
    this.requests = new Requests(this.access, this.grants, refusalWindowMs);
  }

  /** The fields that the answer must have. A Set stands for any one of its members. */
  answer(op, params, context) {
    const part = [this.requests, this.grants, this.access, this.team].find((part) => op in part);
    try {
      if (context.credential) {
        demand(this.grants.credentials.get(context.credential).live, "unauthorized");
      }
      if (context.credential) demand(!this.access.suspended, "no_tenant");
      demand(within(params.ttl, 3600) && within(params.budget, 1000), "invalid_arg");
      return part[op](params, context);
    } catch (error) {
      if (error instanceof Refusal) return { error: error.code };
      throw error;
    }
  }

  /** The product chooses when it notices that time has run out. It answers false for one that it noticed too early. */
  notice({ type, at, actor, data }) {
    const now = Date.parse(at);
    if (type === "RunGrantExpired") {
      const grant = this.grants.all.get(data.grant);
      return !this.grants.isLive(grant, now) && grant.end === "expired";
    }
    if (actor.kind !== "node") return true;
    if (type === "ControlEnded") return this.team.lapse(this.team.controls.get(data.control), now) === data.state;
    if (type === "SpawnEnded") return this.team.lapse(this.team.spawns.get(data.spawn), now) === "ended";
    return true;
  }
}
