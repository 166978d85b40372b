import { type Catalogue, catalogueOf } from "../../../commands/stacks/catalogue.js";
import { stackName, tenantName } from "../../../events/names.js";
import type { SecretBytes } from "../../../keys/secret-bytes.js";
import { Refused } from "../../../ledger/errors.js";
import { bootStack, isObject, type JsonObject, parseTarget, readPath, toBoolean } from "../../../rules/index.js";
import type { Chassis } from "../../../runtime/chassis.js";
import { defaultTenant } from "../../../runtime/tenants.js";
import { admitted, isChassisStack, type RunEnd, type RunPlan, runMsMax, runPlan, stacksToRun } from "../stack-runs.js";

export interface WebRequest {
  readonly rid: string;
  /** What the rules see as `@web.req`. */
  readonly req: JsonObject;
  readonly runToken: SecretBytes | undefined;
}

interface Destination {
  readonly tenant: string;
  readonly stack: string;
  readonly scope?: number | undefined;
}

/** Takes a web request through `_sys/boot` to its stack. Where no stack answers, it rejects with `not_found`. */
export async function runWebRequest(chassis: Chassis, request: WebRequest): Promise<RunEnd> {
  const { rid, req } = request;
  const envelope = { _txc: { src: "http", rid, web: { req } } };
  const { ledger } = await chassis.tenants.get(defaultTenant);
  const hasBoot = await ledger.read((state) => catalogueOf(state).stack(bootStack) !== undefined);
  if (!hasBoot) return runAt(chassis, request, destinationOf(chassis, {}) ?? nowhere(), envelope);

  const booted = await run(chassis, request, defaultTenant, () => ({ stack: bootStack, envelope }));
  if (booted.outcome !== "done") return booted;
  const { route, ...facts } = booted.envelope._txc as JsonObject;
  // A boot rule that halts has turned the request away, and one that jumped has handed it on already.
  if (toBoolean(facts.halt) || (booted.lastStack ?? bootStack) !== bootStack) return booted;
  const destination = destinationOf(chassis, isObject(route) ? route : {});
  if (destination !== undefined) return runAt(chassis, request, destination, { ...booted.envelope, _txc: facts });
  const answered = ["status", "body"].some((part) => readPath(facts, ["web", "res", part]) !== undefined);
  return answered ? booted : nowhere();
}

function nowhere(): never {
  throw new Refused("not_found", "no stack answers this request");
}

/** A route may be built from the request, so one that is malformed leads nowhere, and never to the default. */
function destinationOf({ settings }: Chassis, route: JsonObject): Destination | undefined {
  const to = route.to ? (parseTarget(route.to) ?? nowhere()) : undefined;
  const stack = to?.stack ?? (route.stack || settings.webStack);
  if (stack === undefined) return undefined;
  return {
    tenant: tenantName.safeParse(route.tenant || defaultTenant).data ?? nowhere(),
    stack: stackName.safeParse(stack).data ?? nowhere(),
    scope: to?.scope,
  };
}

/** A slot that is not deployed falls back to its parent. */
function nearestStack(catalogue: Catalogue, name: string): string {
  if (name === "" || isChassisStack(name)) return nowhere();
  return catalogue.stack(name)?.name ?? nearestStack(catalogue, name.slice(0, Math.max(0, name.lastIndexOf("/"))));
}

function runAt(chassis: Chassis, request: WebRequest, to: Destination, envelope: JsonObject): Promise<RunEnd> {
  return run(chassis, request, to.tenant, (catalogue) => ({
    stack: nearestStack(catalogue, to.stack),
    scope: to.scope,
    envelope,
  }));
}

async function run(
  chassis: Chassis,
  { rid, runToken }: WebRequest,
  name: string,
  start: (catalogue: Catalogue) => Pick<RunPlan, "stack" | "scope" | "envelope">,
): Promise<RunEnd> {
  const tenant = await chassis.tenants.get(name);
  // Nobody has signed in, so it is the node that acts.
  const caller = { ...tenant.ledger.ownCaller(), rid };
  return admitted(tenant, "web", async () => {
    const catalogue = await tenant.ledger.submit(caller, stacksToRun);
    const plan = { ...start(catalogue), catalogue, src: "http" as const, timeoutMs: runMsMax, runToken };
    return runPlan({ chassis, tenant, caller }, plan);
  });
}
