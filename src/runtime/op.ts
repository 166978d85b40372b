import type * as z from "zod";
import type { CallerKind } from "../commands/authority.js";
import { type Decider, reply } from "../commands/decision.js";
import { isSignedIn } from "../commands/identity/identities.js";
import { systemTenant } from "../events/names.js";
import type { Sealed } from "../keys/sealing.js";
import type { Caller } from "../ledger/batch.js";
import { Refused } from "../ledger/errors.js";
import { StoreError } from "../ledger/stores/store.js";
import type { State } from "../projections/state.js";
import { engineKeys } from "../stacks/op-options.js";
import { describeIssues } from "../system/issues.js";
import { sizeProblem } from "./sizes.js";
import type { Tenant } from "./tenant.js";
import type { Tenants } from "./tenants.js";

/** Those who act as a stack. */
export const stackCallers: readonly CallerKind[] = ["admin", "operator", "stack", "rule"];
export const stackReaders: readonly CallerKind[] = [...stackCallers, "auditor"];
export const adminOnly: readonly CallerKind[] = ["admin"];
/** An operator is an admin of one tenant. */
export const tenantAdmins: readonly CallerKind[] = ["admin", "operator"];
export const reviewers: readonly CallerKind[] = [...tenantAdmins, "auditor"];
/** Whatever their roles. An op that lists them must have its decider ask `authorize` about the target. */
export const signedIn: readonly CallerKind[] = ["person", "workload"];

/** All of an op but its work. */
export interface OpSignature<Params extends z.ZodType = z.ZodType, Result extends z.ZodType = z.ZodType> {
  readonly summary: string;
  readonly callers: readonly CallerKind[];
  /** Which ledger it works on: the named tenant's (the default), always `_system`, or whichever is named. */
  readonly ledger?: "tenant" | "system" | "any";
  readonly bodyBytesMax?: number;
  readonly params: Params;
  readonly result: Result;
}

/**
 * An op is defined once. Rules, the HTTP route, OpenAPI, lint and the typed client all use this definition.
 * `Needs` is what it takes from the node besides its tenant, and the server supplies that.
 */
export interface Op<Params extends z.ZodType, Result extends z.ZodType, Needs = unknown>
  extends OpSignature<Params, Result> {
  readonly run: (params: z.output<Params>, context: OpContext, needs: Needs) => Promise<z.output<Result>>;
}

/** An op with whatever params. By default, one that needs nothing more. */
export interface AnyOp<Needs = undefined, Answer = unknown> extends OpSignature {
  readonly run: (params: never, context: OpContext, needs: Needs) => Promise<Answer>;
}

export function defineOp<Params extends z.ZodType, Result extends z.ZodType, Needs = unknown>(
  op: Op<Params, Result, Needs>,
): Op<Params, Result, Needs> {
  return op;
}

/** Gives an op what it needs. */
export function supply<Needs, Answer>(op: AnyOp<NoInfer<Needs>, Answer>, needs: Needs): AnyOp<undefined, Answer> {
  return { ...op, run: (params, context) => op.run(params, context, needs) };
}

export function supplyAll<Name extends string, Needs>(
  ops: Readonly<Record<Name, AnyOp<NoInfer<Needs>>>>,
  needs: Needs,
): Record<Name, AnyOp> {
  const supplied = Object.entries<AnyOp<Needs>>(ops).map(([name, op]) => [name, supply(op, needs)]);
  return Object.fromEntries(supplied);
}

/** Who is asking, and in which tenant. */
export interface Requester {
  readonly tenant: Tenant;
  readonly caller: Caller;
}

export interface OpRequest {
  readonly tenant: string;
  readonly caller: Caller;
  readonly idempotencyKey?: string | undefined;
  /** Answers a signal that aborts when the caller hangs up. */
  readonly hangUp?: () => AbortSignal;
}

export class OpContext implements Requester {
  readonly tenant: Tenant;
  readonly caller: Caller;
  readonly idempotencyKey: string | undefined;
  readonly hangUp: OpRequest["hangUp"];

  constructor(tenant: Tenant, caller: Caller, idempotencyKey: string | undefined, hangUp?: OpRequest["hangUp"]) {
    this.tenant = tenant;
    this.caller = caller;
    this.idempotencyKey = idempotencyKey;
    this.hangUp = hangUp;
  }

  /** The stack that is calling. It comes from the running rule or the credential, never from the params. */
  get stack(): string {
    const { stack } = this.caller.actor;
    if (stack === undefined) throw noStack();
    return stack;
  }

  /** As `stack`, but undefined for an auditor, who reads what any stack owns. */
  get readingStack(): string | undefined {
    const { actor } = this.caller;
    return actor.kind === "auditor" ? undefined : isSignedIn(actor) ? actor.stack : this.stack;
  }

  submit<Answer>(decide: Decider<Answer>, sealed?: readonly Sealed[]): Promise<Answer> {
    return this.tenant.ledger.submit(this.caller, decide, sealed);
  }

  /** For a decider that acts as the caller's stack. An auditor needs none, nor does whoever owns the target. */
  submitAsStack<Answer>(decide: Decider<Answer>): Promise<Answer> {
    const { actor } = this.caller;
    return actor.stack === undefined && actor.kind !== "auditor" && !isSignedIn(actor)
      ? Promise.reject(noStack())
      : this.submit(decide);
  }

  /** Answers from state that is confirmed to be current, if the caller still has the authority. */
  read<Answer>(query: (state: State, now: number) => Answer): Promise<Answer> {
    return this.submit((state, { now }) => reply(query(state, now)));
  }
}

function noStack(): Refused {
  return new Refused("no_stack", "this op acts as a stack; name one with --stack or ?stack=");
}

/** Parses outside input, or refuses it with the fields at fault. */
export function parseParams<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const tooLarge = sizeProblem(schema, input);
  if (tooLarge !== undefined) throw new Refused("invalid_arg", tooLarge);
  const parsed = schema.safeParse(input);
  if (!parsed.success) throw new Refused("invalid_arg", describeIssues(parsed.error));
  return parsed.data;
}

export function withoutEngineKeys(input: unknown): unknown {
  if (typeof input !== "object" || input === null || !engineKeys.some((key) => key in input)) return input;
  return Object.fromEntries(Object.entries(input).filter(([key]) => !engineKeys.includes(key)));
}

/** Authorizes the caller, checks the params, and runs the op. Every foreseen failure is a Refused. */
export async function invokeOp<Answer>(
  tenants: Tenants,
  name: string,
  op: AnyOp<undefined, Answer>,
  input: unknown,
  request: OpRequest,
): Promise<Answer> {
  const { actor, rid } = request.caller;
  const caller: Caller = { actor, rid, purpose: { verb: "call", op: name, callers: op.callers } };
  try {
    // The writer authorizes each command again. This is for what an op does before its first, or without any.
    if (actor.kind !== "rule") await (await tenants.homeOf(actor, request.tenant)).ledger.admit(caller);
    const params = parseParams(op.params, withoutEngineKeys(input));
    if (request.tenant === systemTenant && (op.ledger ?? "tenant") === "tenant") {
      throw new Refused("no_tenant", `${systemTenant} is reserved and is no tenant; see: txco tenant list`);
    }
    const tenant = await tenants.get(op.ledger === "system" ? systemTenant : request.tenant);
    // An op seals and fingerprints before it submits, and another node may have rotated the keys. Admitting any
    // other caller has brought this ledger up to date already; an admin's credential is in `_system`.
    if (actor.kind === "admin" && tenant.name !== systemTenant && tenants.areShared) await tenant.ledger.sync();
    const context = new OpContext(tenant, caller, request.idempotencyKey, request.hangUp);
    return await tenant.ledger.awakeFor(() => op.run(params as never, context, undefined));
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
