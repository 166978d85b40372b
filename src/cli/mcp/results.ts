import type { CallToolResult } from "@modelcontextprotocol/server";
import type { Masker } from "../../masking/index.js";
import { maskJson } from "../../masking/json.js";
import { CallFailed } from "../capabilities/work-link.js";

/** A minute more than the longest that a capability may take. Not every client cancels a call that it gave up on. */
const callMsMax = 11 * 60_000;

/** Work is not told why it was refused, so a model needs to hear that trying again is no use. */
const afterRefusal =
  "Do not repeat it. list_access shows what the grant names and has left; give the request id to whoever runs you.";

const afterHold =
  "Nothing was done. Call wait_for_approval with that id, and once it is approved, repeat this call with exactly the same arguments.";

function failed(error: unknown): { text: string; error: object } {
  const message = error instanceof Error ? error.message : String(error);
  if (!(error instanceof CallFailed)) return { text: message, error: { code: "failed", message } };
  const { code, rid, approval } = error;
  if (approval !== undefined) return { text: `${message}. ${afterHold}`, error: { code, message, rid, approval } };
  const text = ["denied", "refused"].includes(code) ? `${message}. ${afterRefusal}` : message;
  return { text, error: { code, message, rid } };
}

/** Runs one tool. Whatever comes of it goes into a model's context and transcript, so it is masked first. */
export async function toolResult(
  masker: Masker,
  cancelled: AbortSignal,
  run: (signal: AbortSignal) => Promise<unknown>,
): Promise<CallToolResult> {
  try {
    const output = maskJson(await run(AbortSignal.any([cancelled, AbortSignal.timeout(callMsMax)])), masker);
    const text = typeof output === "string" ? output : JSON.stringify(output ?? null);
    const isObject = typeof output === "object" && output !== null && !Array.isArray(output);
    return { content: [{ type: "text", text }], ...(isObject && { structuredContent: { ...output } }) };
  } catch (thrown) {
    const { text, error } = maskJson(failed(thrown), masker);
    return { isError: true, content: [{ type: "text", text }], structuredContent: { error } };
  }
}
