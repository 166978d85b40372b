import { endToEnd, type HeaderList, withoutHeaders } from "../../proxy/messages.js";
import { rerouting } from "../network/injected-secret.js";

/** The chassis sets these itself. */
const replaced = /^(content-length|accept-encoding)$/i;

/** These name the client or one attempt, and not what it asks for. Bound, they would make each retry a new request. */
const ofOneAttempt = new RegExp(
  `^(${[
    "user-agent|date|(x-)?idempotency-key|(x-)?(client-)?request-id|x-correlation-id",
    "traceparent|tracestate|sentry-trace|b3|x-b3-.+|x-amzn-trace-id|x-cloud-trace-context",
    "x-stainless-retry-count|x-stripe-client-telemetry|amz-sdk-invocation-id|amz-sdk-request",
  ].join("|")})$`,
  "i",
);

const credentials = /authorization|cookie|token|secret|password|api-?key/;

/** Any header may change what a request does, as `Stripe-Account` does. So all that are sent are bound, but for those above. */
export function boundHeaders(headers: HeaderList): HeaderList {
  return [rerouting, replaced, ofOneAttempt]
    .reduce(withoutHeaders, endToEnd(headers))
    .map(([name, value]) => [name.toLowerCase(), value] as const)
    .sort(([a], [b]) => Number(a > b) - Number(a < b));
}

/** Work may send a credential of its own, which approvers have no need of. */
export function shownHeaders(bound: HeaderList): { name: string; value: string }[] {
  return bound.map(([name, value]) => ({ name, value: credentials.test(name) ? "(a credential, not shown)" : value }));
}
