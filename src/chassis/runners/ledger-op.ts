import { Refused } from "../../ledger/errors.js";
import type { Json } from "../../rules/index.js";
import { errorCode, invokeOp, type Op } from "../op.js";
import { type Runner, ruleCaller } from "./runner.js";

/** Lets rules call an op of the API, as their stack. */
export function ledgerOpRunner(name: string, op: Op): Runner {
  const into = `_${name.split("/")[0]}`;
  return {
    params: op.params,
    async run(run, call) {
      try {
        const request = { chassis: run.chassis, tenant: run.tenant.name, caller: ruleCaller(run, call) };
        // A rule sees just what the API would send.
        const value: Json = JSON.parse(JSON.stringify(await invokeOp(op, call.params, request)));
        return { into, value };
      } catch (error) {
        if (!(error instanceof Refused)) throw error;
        return { into, value: { error: { code: errorCode(name, error), message: error.message } }, failed: true };
      }
    },
  };
}
