import type { LedgerEvent } from "../events/index.js";

/** A mint or a use that waits for people is recorded in a refusal's event, but nobody has refused it. */
export function isHold({ type, data }: LedgerEvent): boolean {
  if (type === "MintRefused") return data.code === "approval_required";
  return (
    (type === "RequestDecided" || type.endsWith("Refused")) && "reason" in data && data.reason === "approval_required"
  );
}
