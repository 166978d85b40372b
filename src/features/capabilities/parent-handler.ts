import * as z from "zod";
import { capabilityName, idOf } from "../../events/names.js";
import { Refused } from "../../ledger/errors.js";
import { Masker } from "../../masking/index.js";
import { isObject, type Json, type OpAnswer, type OpCall, readPath } from "../../rules/index.js";
import { parseParams, withoutEngineKeys } from "../../runtime/op.js";
import type { OpHandler, RunContext } from "../../runtime/op-handler.js";
import { outsideInput } from "../../runtime/outside-input.js";
import { timeoutParam, withinTime } from "../../runtime/time-limit.js";
import { reasonParam } from "../approvals/shown.js";
import { HttpFailure, readAnswer, send } from "../stacks/http-exchange.js";

/** Longer than the parent's defaults for deciding and answering together, so that its own word arrives first. */
const timeoutMsDefault = 70_000;
const into = "_cap";

export const capParams = z.strictObject({ input: outsideInput, timeout: timeoutParam, reason: reasonParam });

const failureByStatus: Record<number, readonly [code: string, message: string]> = {
  400: ["invalid_arg", "the parent chassis did not take this input; it must be an object of at most 1 MiB"],
  401: ["denied", "the parent chassis does not know this run's token"],
  403: ["denied", "the parent chassis denied the call"],
  404: ["unknown", "no stack of the parent chassis answers this capability"],
  409: ["held", "the parent chassis holds the call"],
  429: ["unavailable", "this run grant is past its rate at the parent chassis"],
  503: ["unavailable", "the parent chassis could not answer"],
  504: ["timeout", "the parent chassis's stack did not answer in time"],
};

/** `cap://NAME`: calls a capability of the parent chassis, with the token that came with this run's web request. */
export function parentHandler(parentUrl: string | undefined): OpHandler {
  return async (run, call) => {
    try {
      return await callParent(parentUrl, run, call);
    } catch (error) {
      if (error instanceof Refused) return failure("invalid_arg", error.message);
      if (!(error instanceof HttpFailure)) throw error;
      const approval = idOf("apr").safeParse(readPath(error.details, ["answer", "error", "approval"])).data;
      if (approval !== undefined)
        return failed("txco_cap_held", `this needs approval; call again once ${approval} is approved`, approval);
      if (error.code === "status") return statusFailure(error.details.status, error.message);
      return failure(
        error.code === "timeout" || error.code === "unavailable" ? error.code : "transport",
        error.message,
      );
    }
  };
}

async function callParent(parentUrl: string | undefined, run: RunContext, call: OpCall): Promise<OpAnswer> {
  const { input, timeout, reason } = parseParams(capParams, withoutEngineKeys(call.params));
  const name = call.target.slice("cap://".length);
  if (!capabilityName.safeParse(name).success) return failure("unknown", "EXEC must be like cap://crm.lookup");
  if (parentUrl === undefined) return failure("unconfigured", "start this chassis with --parent-url");
  const token = run.runToken?.reveal();
  if (token === undefined) return failure("denied", "this run did not begin with a Txco-Run-Grant header");

  const url = new URL(`${parentUrl.replace(/\/+$/, "")}/v1/cap/${name}`);
  const request = { url, method: "POST", headers: new Map([["txco-run-grant", token.toString()]]) };
  const response = await withinTime(run.signal, timeout ?? timeoutMsDefault, (signal) =>
    send({ ...request, body: JSON.stringify({ input, reason }), signal }),
  );
  // The token enters no envelope, even if the answer repeats it.
  const answer = readAnswer(response, new Masker([token]));
  if (readPath(answer, ["ok"]) === true) return { into, value: readPath(answer, ["output"]) ?? null };
  const error = readPath(answer, ["error"]);
  const { code, message = "", status } = isObject(error) ? error : {};
  if (status === 422 && typeof code === "string") return failed(code, message);
  return statusFailure(status, `the answer from ${url.origin} is not a chassis's; check --parent-url`);
}

function statusFailure(status: Json | undefined, otherwise: string): OpAnswer {
  const known = typeof status === "number" ? failureByStatus[status] : undefined;
  return known === undefined ? failure("transport", otherwise) : failure(...known);
}

function failure(code: string, message: string): OpAnswer {
  return failed(`txco_cap_${code}`, message);
}

function failed(code: string, message: Json, approval?: string): OpAnswer {
  return { into, value: {}, also: { cap: { error: { code, message, ...(approval && { approval }) } } }, failed: true };
}
