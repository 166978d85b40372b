import type { z } from "zod";
import { authorized } from "../commands/authority.js";
import type { Decider } from "../commands/decision.js";
import type { Actor } from "../events/fields.js";
import { systemTenant } from "../events/names.js";
import type { Sealed } from "../keys/sealing.js";
import type { Caller } from "../ledger/batch.js";
import { Refused } from "../ledger/errors.js";
import { StoreError } from "../ledger/stores/store.js";
import { runnerKeys } from "../stacks/op-options.js";
import { describeIssues } from "../system/issues.js";
import type { Chassis } from "./chassis.js";
import type { Tenant } from "./tenant.js";

export type CallerKind = Actor["kind"];

/** Those who act as a stack. */
export const stackCallers: readonly CallerKind[] = ["admin", "stack", "rule"];
export const stackReaders: readonly CallerKind[] = [...stackCallers, "auditor"];
export const adminOnly: readonly CallerKind[] = ["admin"];
export const reviewers: readonly CallerKind[] = ["admin", "auditor"];

/** An op is defined once. Rules, the HTTP route, OpenAPI, lint and the typed client all use this definition. */
export interface Op<Params extends z.ZodType = z.ZodType, Result extends z.ZodType = z.ZodType> {
  readonly summary: string;
  readonly callers: readonly CallerKind[];
  /** Which ledger it works on: the named tenant's (the default), always `_system`, or whichever is named. */
  readonly ledger?: "tenant" | "system" | "any";
  readonly bodyBytesMax?: number;
  readonly params: Params;
  readonly result: Result;
  run(params: z.output<Params>, context: OpContext): Promise<z.output<Result>>;
}

export function defineOp<Params extends z.ZodType, Result extends z.ZodType>(
  op: Op<Params, Result>,
): Op<Params, Result> {
  return op;
}

export interface OpRequest {
  readonly chassis: Chassis;
  readonly tenant: string;
  readonly caller: Caller;
  readonly idempotencyKey?: string | undefined;
}

export class OpContext {
  readonly chassis: Chassis;
  readonly tenant: Tenant;
  readonly caller: Caller;
  readonly idempotencyKey: string | undefined;

  constructor({ chassis, caller, idempotencyKey }: OpRequest, tenant: Tenant) {
    this.chassis = chassis;
    this.tenant = tenant;
    this.caller = caller;
    this.idempotencyKey = idempotencyKey;
  }

  /** The stack that is calling. It comes from the running rule or the credential, never from the params. */
  get stack(): string {
    const { stack } = this.caller.actor;
    if (stack === undefined) throw new Refused("no_stack", "this op acts as a stack; name one with --stack or ?stack=");
    return stack;
  }

  /** As `stack`, but undefined for an auditor, who reads what any stack owns. */
  get readingStack(): string | undefined {
    return this.caller.actor.kind === "auditor" ? undefined : this.stack;
  }

  submit<Answer>(decide: Decider<Answer>, sealed?: readonly Sealed[]): Promise<Answer> {
    return this.tenant.ledger.submit(this.caller, authorized(decide), sealed);
  }
}

/** Parses outside input, or refuses it with the fields at fault. */
export function parseParams<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new Refused("invalid_arg", describeIssues(parsed.error));
  return parsed.data;
}

export function requireCaller(callers: readonly CallerKind[], { kind }: Actor): void {
  if (callers.includes(kind)) return;
  const roles = callers.filter((caller) => caller !== "rule").join(" or ");
  throw new Refused("forbidden", `this takes a credential with the role ${roles}, and the caller's is ${kind}`);
}

export function withoutRunnerKeys(input: unknown): unknown {
  if (typeof input !== "object" || input === null || !runnerKeys.some((key) => key in input)) return input;
  return Object.fromEntries(Object.entries(input).filter(([key]) => !runnerKeys.includes(key)));
}

/** Checks the caller and the params, and runs the op. Every foreseen failure is a Refused. */
export async function invokeOp<Params extends z.ZodType, Result extends z.ZodType>(
  op: Op<Params, Result>,
  input: unknown,
  request: OpRequest,
): Promise<z.output<Result>> {
  requireCaller(op.callers, request.caller.actor);
  const params = parseParams(op.params, withoutRunnerKeys(input));
  if (request.tenant === systemTenant && (op.ledger ?? "tenant") === "tenant") {
    throw new Refused("no_tenant", `${systemTenant} is reserved and is no tenant; see: txco tenant list`);
  }
  try {
    const tenant = await request.chassis.tenants.get(op.ledger === "system" ? systemTenant : request.tenant);
    // An op seals and fingerprints before it submits, and another node may have rotated the keys. Recognising any
    // other caller has brought this ledger up to date already; an admin's credential is in `_system`.
    const mayBeBehind = request.caller.actor.kind === "admin" && tenant.name !== systemTenant;
    if (mayBeBehind && request.chassis.storage.shared) await tenant.ledger.sync();
    return await op.run(params, new OpContext(request, tenant));
  } catch (error) {
    throw asRefused(error) ?? error;
  }
}

/** Undefined for an error that nothing foresaw, which is a bug. */
export function asRefused(error: unknown): Refused | undefined {
  if (error instanceof StoreError) return new Refused("store", `the store is unavailable: ${error.message}`);
  return error instanceof Refused ? error : undefined;
}

/** An op's error code carries its family: `txco_grant_not_found`. */
export function errorCode(opName: string, { code }: Refused): string {
  return `txco_${opName.split("/")[0]}_${code}`;
}
