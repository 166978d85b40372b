import type { PeerCertificate } from "node:tls";
import { dayMs } from "../../system/time.js";
import type { Check, Finding } from "./finding.js";

const noticeMsMax = 14 * dayMs;

export function checkValidity(check: Check, { valid_from, valid_to }: PeerCertificate, cure: string): Finding {
  const [from, to, now] = [new Date(valid_from), new Date(valid_to), Date.now()];
  const [leftMs, lifeMs] = [to.getTime() - now, to.getTime() - from.getTime()];
  if (now < from.getTime()) {
    return check.fail(`the certificate is not valid until ${from.toISOString()}`, "check this machine's clock");
  }
  if (leftMs < 0) return check.fail(`the certificate expired at ${to.toISOString()}`, cure);
  const message = `the certificate expires at ${to.toISOString()}`;
  // A short-lived one is usually renewed with a third of its life left.
  return leftMs < Math.min(noticeMsMax, lifeMs / 4) ? check.warn(message, cure) : check.ok(message);
}
