import { Refused } from "../ledger/errors.js";
import type { Json, JsonObject } from "../rules/index.js";
import { type AnyOp, errorCode, invokeOp } from "./op.js";
import { type OpHandler, ruleCaller } from "./op-handler.js";
import type { Tenants } from "./tenants.js";

/**
 * A missing path is null, and for these options that means the default. Any other null is refused: a mistyped `parent`,
 * `budget` or `scope` must not lift a bound.
 */
const absentIfNull = new Set(["workspace", "node_class", "verbs", "reason", "label", "verified", "include_revoked"]);

function paramsOf(written: JsonObject): JsonObject {
  const params = Object.entries(written).filter(([key, value]) => value !== null || !absentIfNull.has(key));
  // A job's id often arrives as a number.
  return { ...Object.fromEntries(params), ...(Number.isSafeInteger(written.run) && { run: String(written.run) }) };
}

/** Lets rules call an op of the API, as their stack. */
export function ledgerOpHandler(tenants: Tenants, name: string, op: AnyOp): OpHandler {
  const into = `_${name.split("/")[0]}`;
  return async (run, call) => {
    try {
      const request = { tenant: run.tenant.name, caller: ruleCaller(run, call) };
      // A rule sees just what the API would send.
      const value: Json = JSON.parse(JSON.stringify(await invokeOp(tenants, name, op, paramsOf(call.params), request)));
      return { into, value };
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      const { message, approval } = error;
      const value = { error: { code: errorCode(name, error), message, ...(approval && { approval }) } };
      return { into, value, failed: true };
    }
  };
}
