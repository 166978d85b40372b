import { originsOf } from "../../commands/network/origins.js";
import type { HttpTarget } from "../../events/grants/requests.js";
import { failed, type MintEvent, type Past, passed, txco } from "./past.js";
import type { Check } from "./shapes.js";

export function wordOriginCheck(past: Past, mint: MintEvent, { origin }: HttpTarget, named: boolean): Check {
  if (named) return passed("origin", `the grant's network names ${origin}`);
  const origins = new Set(originsOf(past.today, mint.data.sandboxes).map((each) => each.origin));
  const detail = origins.has(origin)
    ? `${origin} has no secret, so the chassis does not carry requests to it`
    : `the grant's network names ${[...origins].join(", ") || "no origin"}, and not ${origin}`;
  const text = `If the work should reach it, declare it under network in a sandbox of ${mint.data.stack}. Apply that, then mint again.`;
  return failed("origin", detail, [mint], { text, command: txco(past, "apply") });
}

export function wordPathCheck(past: Past, mint: MintEvent, { origin, method, entry }: HttpTarget): Check {
  if (entry !== undefined) return passed("path", `the request matched ${JSON.stringify(entry)}`);
  const declared = originsOf(past.today, mint.data.sandboxes).filter((each) => each.origin === origin);
  const entries = declared.flatMap(({ injection }) => injection?.allow ?? []).map((each) => JSON.stringify(each));
  const detail = `this ${method} request, whose path is not kept, matched none of ${entries.join(", ")}`;
  const text =
    "A path with a . or .. segment, a // or a backslash matches nothing, nor one with %2F unless the origin has " +
    `encoded_slashes. Otherwise add an entry to allow in the sandbox ${declared[0]?.sandbox}. Apply that, then mint again.`;
  return failed("path", detail, [mint], { text, command: txco(past, "apply") });
}
