import type { EventData, NewEvent } from "../../events/index.js";
import { leaseTextBytesMax } from "../../events/leases.js";
import { shortened } from "../../events/shortened.js";
import { isClosed, type Lease, type ManagerVersion, newestLease, usableLease } from "../../projections/leases.js";
import { required } from "../../projections/table.js";
import { accept, type Decider, reply } from "../decision.js";
import { managerOf, sourceFor } from "./sources.js";

/** A lease that cannot be made costs no call, so after this many in a row the next has to wait. */
const freeFailuresMax = 5;
const failurePauseMs = 5000;

type About = Pick<EventData<"LeaseRevoked">, "lease" | "grant" | "principal" | "run" | "source" | "name">;

function about({ id, grant, principal, run, source, name }: Lease): About {
  return { lease: id, grant, principal, run, source, name };
}

export function versionOf({ scope, name, version }: ManagerVersion): Omit<ManagerVersion, "value"> {
  return { scope, name, version };
}

/** A lease as a node has worked it out from one state of its source. */
export interface LeaseIntent {
  readonly data: EventData<"LeaseRequested">;
  readonly sourceHash: string;
}

/**
 * Records the intent to make a lease, if `opening` still lacks nothing else. It answers the grant's lease of that source
 * that is being made, which may be another request's, or the last that failed if it is too soon for another. With
 * undefined, the opening is to be decided again.
 */
export function requestLease(
  { data, sourceHash }: LeaseIntent,
  opening: Decider<{ readonly status: string }>,
): Decider<Lease | undefined> {
  return (state, context) => {
    const before = newestLease(state, data.grant, data.source);
    if (before?.state === "issuing") return reply(before);
    if (usableLease(state, data.grant, data.source, context.now)) return reply(undefined);

    const source = sourceFor(state, data.stack, data.source);
    const { manager, limited } = managerOf(state, data.stack, source) ?? {};
    const sameManager = manager?.scope === data.manager?.scope && manager?.version === data.manager?.version;
    if (source?.hash !== sourceHash || !sameManager || limited !== data.limited) return reply(undefined);
    const decision = opening(state, context);
    const allowed =
      decision.refusal === undefined &&
      decision.events.length === 0 &&
      decision.answer(state).status === "needs_leases";
    if (!allowed) return reply(undefined);

    const pausing = before?.fault !== undefined && before.failures + 1 >= freeFailuresMax;
    if (pausing && context.now - before.requestedAt < failurePauseMs) return reply(before);
    return accept([{ type: "LeaseRequested", data }], (after) => required(after.leases, data.lease));
  };
}

/** Appends what `eventOf` gives for the lease as it stands, if anything, and answers whether it did. */
function recording(id: string, eventOf: (lease: Lease) => NewEvent | false): Decider<boolean> {
  return (state) => {
    const event = eventOf(required(state.leases, id));
    return accept(event ? [event] : [], () => event !== false);
  };
}

/** It records nothing if the lease ended while its credential was being made: that is being destroyed already. */
export function recordIssue(id: string, made: Omit<EventData<"LeaseIssued">, keyof About>): Decider<boolean> {
  return recording(
    id,
    (lease) => lease.state === "issuing" && { type: "LeaseIssued", data: { ...about(lease), ...made } },
  );
}

/** Only the request that began a lease makes its credential, so only that one can know that it made none. */
export function recordFailure(id: string, fault: string, mayExist: boolean): Decider<boolean> {
  const data = { cause: "failed", fault: shortened(fault, leaseTextBytesMax), may_exist: mayExist } as const;
  return recording(
    id,
    (lease) =>
      !isClosed(lease) && lease.issued === undefined && { type: "LeaseAbandoned", data: { ...about(lease), ...data } },
  );
}

/** Gives up a lease whose request has died while `issuing`, or was refused once the lease was `live`. */
export function abandonLease(id: string, cause: "interrupted" | "unused"): Decider<boolean> {
  return recording(
    id,
    (lease) =>
      lease.state === (cause === "unused" ? "live" : "issuing") &&
      lease.handedOverAt === undefined && {
        type: "LeaseAbandoned",
        // One that cannot be recalled is only a value, and that never left.
        data: { ...about(lease), cause, may_exist: lease.recallable },
      },
  );
}

export function recordExtension(id: string, expires_at: string, manager: ManagerVersion): Decider<boolean> {
  return recording(
    id,
    (lease) =>
      lease.state === "live" &&
      Date.parse(expires_at) > (lease.issued?.expiresAt ?? 0) && {
        type: "LeaseExtended",
        data: { ...about(lease), expires_at, manager: versionOf(manager) },
      },
  );
}

/** A server that was written off may come back after all. */
export function recordDestruction(id: string, manager: ManagerVersion): Decider<boolean> {
  return recording(
    id,
    (lease) =>
      (lease.state === "revoking" || lease.state === "written_off") && {
        type: "LeaseRevoked",
        data: { ...about(lease), how: "destroyed", manager: versionOf(manager) },
      },
  );
}

/** For a lease that cannot be recalled, and whose time is up. */
export function recordLapse(id: string): Decider<boolean> {
  return recording(
    id,
    (lease) => lease.state !== "revoked" && { type: "LeaseRevoked", data: { ...about(lease), how: "expired" } },
  );
}

export function writeOffLease(id: string, why: Omit<EventData<"LeaseWrittenOff">, keyof About>): Decider<boolean> {
  const data = { ...why, problem: shortened(why.problem, leaseTextBytesMax) };
  return recording(
    id,
    (lease) => lease.state === "revoking" && { type: "LeaseWrittenOff", data: { ...about(lease), ...data } },
  );
}
