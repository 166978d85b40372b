import * as z from "zod";
import { count, event, fingerprint, instant, ordinal, semantics } from "../fields.js";
import { idempotencyKey } from "../grants/grants.js";
import { idOf, text } from "../names.js";
import { controller, filePath, hostId, member, storedName, workplace } from "./teams.js";

export const despawnOperation = { operation: "lifecycle.despawn", version: 1 } as const;
/** How long a spawn has to become ready. */
export const provisioningMsMax = 90_000;

/** A pid names a process only together with its start, in clock ticks since the boot. */
export const processId = z.strictObject({ pid: z.int().min(2), start: count });
export type ProcessId = z.infer<typeof processId>;

export const pane = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.literal("tmux"),
    id: text(16).regex(/^%[0-9]+$/),
    socket: filePath,
    server: processId,
  }),
  z.strictObject({
    kind: z.literal("herdr"),
    id: text(64).regex(/^w[0-9A-Za-z]+:p[0-9A-Za-z]+$/),
    socket: filePath.optional(),
    terminal: text(128).optional(),
  }),
]);
export type Pane = z.infer<typeof pane>;

/** Exactly where a worker runs. `leader` is the process that started the program, and outlives it. */
export const placement = z.strictObject({
  host: hostId,
  boot: text(64),
  leader: processId,
  pane: pane.optional(),
  /** As its host says. */
  isolated: z.literal(true).optional(),
});
export type Placement = z.infer<typeof placement>;

export const spawnTerms = z.strictObject({
  spawn: idOf("spn"),
  ...member,
  ...workplace.shape,
  host: hostId,
  allow_remote: z.boolean(),
  grace_ms: count.max(600_000),
});
export type SpawnTerms = z.infer<typeof spawnTerms>;

/** What the worker's own host reports. */
export const reportedCause = z.enum(["despawned", "forced", "exited", "gone", "not_started"]);
export type ReportedCause = z.infer<typeof reportedCause>;
/** The last three are decided in the ledger, and touch no process. */
export const spawnEndCause = z.enum([...reportedCause.options, "abandoned", "superseded", "evicted"]);
export type SpawnEndCause = z.infer<typeof spawnEndCause>;

/** A control as it is submitted. `host_proof` is a MAC of this one request, and authorizes no other. */
export const controlRequest = z.strictObject({
  operation: text(64),
  version: z.int(),
  ...member,
  generation: ordinal,
  epoch: ordinal,
  as: storedName.optional(),
  expires_at: instant,
  replay_key: idempotencyKey,
  host_proof: z.base64url().length(43).optional(),
});
export type ControlRequest = z.infer<typeof controlRequest>;

export const controlReason = z.enum([
  "unknown_operation",
  "replayed",
  "not_controller",
  "controller_revoked",
  "stale_generation",
  "bad_capability",
  "target_gone",
  "target_not_ready",
  "target_reserved",
  "stale_epoch",
  "too_many",
  "not_local",
  "stale_placement",
  "restored",
  "teardown_failed",
  "actor_lost",
]);
export type ControlReason = z.infer<typeof controlReason>;

const controlEndState = z.enum(["completed", "rejected", "expired", "failed", "indeterminate"]);
export const controlState = z.enum(["pending", "claimed", "applying", ...controlEndState.options]);
export type ControlState = z.infer<typeof controlState>;

/** What the watcher found, which the ledger cannot see: whether the host's key signed the control, and the placement. */
export const findings = z.strictObject({ claim: idOf("clm"), local: z.boolean(), in_place: z.boolean() });
export type Findings = z.infer<typeof findings>;

const ofSpawn = { spawn: idOf("spn"), ...member, generation: ordinal };
const ofControl = { control: idOf("ctl"), ...member };

export const controlEvents = {
  SpawnStarted: event("A worker is provisioning under this controller. It may do nothing until it is ready.", {
    ...spawnTerms.shape,
    generation: ordinal,
    fence: ordinal,
    epoch: ordinal,
    controller,
    capability: fingerprint,
    seat: idOf("sea"),
    watcher: idOf("sea"),
    ready_by: instant,
  }),
  SpawnReady: event("The worker is active at this placement, and under this run grant if it has one.", {
    ...ofSpawn,
    placement,
    grant: idOf("rgr").optional(),
    renews: z.boolean(),
  }),
  SpawnEnded: event("The worker's generation is over, and with it its registration, seat and control capability.", {
    ...ofSpawn,
    cause: spawnEndCause,
    exit_code: count.max(255).optional(),
  }),
  ControlRequested: event("The seat submitted a control. `state` is what came of it at once.", {
    control: idOf("ctl"),
    ...controlRequest.shape,
    capability_held: z.boolean(),
    state: z.enum(["pending", "rejected", "expired"]),
    reason: controlReason.optional(),
    semantics,
  }),
  ControlClaimed: event("The target's watcher holds the control until `until`. A claim permits no effect.", {
    ...ofControl,
    claim: idOf("clm"),
    until: instant,
  }),
  ControlAuthorized: event("Everything was checked again. The target is reserved, and its teardown may begin.", {
    ...ofControl,
    authorization: idOf("eff"),
    findings,
    apply_by: instant,
    semantics,
  }),
  ControlRefused: event("A check failed at the claim or, with `findings`, at the authorization. That is the result.", {
    ...ofControl,
    state: z.enum(["rejected", "expired"]),
    reason: controlReason.optional(),
    claim: idOf("clm"),
    findings: findings.optional(),
    semantics,
  }),
  ControlEnded: event("The control's result came from its teardown, from its target's end, or with time.", {
    ...ofControl,
    state: controlEndState,
    reason: controlReason.optional(),
  }),
};
