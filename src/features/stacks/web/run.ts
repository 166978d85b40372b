import { refuseIfSuspended } from "../../../commands/authority.js";
import { type Catalogue, catalogueOf } from "../../../commands/stacks/catalogue.js";
import { stackName, tenantName } from "../../../events/names.js";
import type { SecretBytes } from "../../../keys/secret-bytes.js";
import { Refused } from "../../../ledger/errors.js";
import { bootStack, isObject, type JsonObject, parseTarget, readPath, toBoolean } from "../../../rules/index.js";
import type { Tenant } from "../../../runtime/tenant.js";
import { defaultTenant, type Tenants } from "../../../runtime/tenants.js";
import { isChassisStack, type RunEnd, type RunPlan, runMsMax, type StackRuns, stacksToRun } from "../stack-runs.js";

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

export interface WebNeeds {
  readonly tenants: Tenants;
  readonly runs: StackRuns;
  /** The stack that answers when `_sys/boot` routes none. */
  readonly webStack: string | undefined;
}

/** Takes a web request through `_sys/boot` to its stack. Where no stack answers, it rejects with `not_found`. */
export async function runWebRequest(web: WebNeeds, request: WebRequest): Promise<RunEnd> {
  const { rid, req } = request;
  const envelope = { _txc: { src: "http", rid, web: { req } } };
  const tenant = await web.tenants.get(defaultTenant);
  const { catalogue, suspended } = await tenant.ledger.read((state) => ({
    catalogue: catalogueOf(state),
    suspended: refuseIfSuspended(state)?.refusal,
  }));
  if (catalogue.stack(bootStack) === undefined)
    return runAt(web, request, destinationOf(web, {}) ?? nowhere(), envelope);

  // `_sys/boot` routes for every tenant, so it runs while `default` is suspended. The other stacks of `default` do not.
  const confined = suspended && new Refused(suspended.code, suspended.message);
  const booted = await run(web, request, tenant, { catalogue, stack: bootStack, envelope, confined });
  if (booted.outcome !== "done") return booted;
  const { route, ...facts } = booted.envelope._txc as JsonObject;
  // A boot rule that halts has turned the request away, and one that jumped has handed it on already.
  if (toBoolean(facts.halt) || (booted.lastStack ?? bootStack) !== bootStack) return booted;
  const destination = destinationOf(web, isObject(route) ? route : {});
  if (destination !== undefined) return runAt(web, request, destination, { ...booted.envelope, _txc: facts });
  const answered = ["status", "body"].some((part) => readPath(facts, ["web", "res", part]) !== undefined);
  return answered ? booted : nowhere();
}

function nowhere(): never {
  throw new Refused("not_found", "no stack answers this request");
}

/** A route may be built from the request, so one that is malformed leads nowhere, and never to the default. */
function destinationOf({ webStack }: WebNeeds, route: JsonObject): Destination | undefined {
  const to = route.to ? (parseTarget(route.to) ?? nowhere()) : undefined;
  const stack = to?.stack ?? (route.stack || webStack);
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

async function runAt(web: WebNeeds, request: WebRequest, to: Destination, envelope: JsonObject): Promise<RunEnd> {
  const tenant = await web.tenants.get(to.tenant);
  const catalogue = await tenant.ledger.submit(tenant.ledger.ownCaller(), stacksToRun);
  return run(web, request, tenant, { catalogue, stack: nearestStack(catalogue, to.stack), scope: to.scope, envelope });
}

function run(
  { runs }: WebNeeds,
  { rid, runToken }: WebRequest,
  tenant: Tenant,
  start: Omit<RunPlan, "src" | "timeoutMs">,
): Promise<RunEnd> {
  // Nobody has signed in, so it is the node that acts.
  const caller = { ...tenant.ledger.ownCaller(), rid };
  return runs.admitted(tenant, "web", () =>
    runs.run({ tenant, caller }, { ...start, src: "http", timeoutMs: runMsMax, runToken }),
  );
}
