import type { Dispatcher } from "undici";
import { AnswerTooLarge, boundedRequest } from "../../../runtime/bounded-request.js";
import { type Egress, EgressRefused, newDispatcher } from "../../../runtime/egress.js";
import { withinTime } from "../../../runtime/time-limit.js";
import type { Issuer } from "../../../stacks/access/tenant-file.js";
import { isSafeUrl } from "../../../stacks/safe-url.js";

const issuerAnswerBytesMax = 256 * 1024;
const issuerAnswerMsMax = 5000;

/** As much of `fetch` as jose and openid-client use. */
export type IssuerFetch = (url: string, init?: RequestInit) => Promise<Response>;

/** The message holds nothing of what the issuer sent but its status. */
export class IssuerFailure extends Error {}

/** Requests to one issuer: with its `ca`, within `egress` if that is given, bounded, and following no redirect. */
export function issuerFetch(issuer: Issuer, egress: Egress | undefined, stopping: AbortSignal): IssuerFetch {
  const allowsHttp = [issuer.url, issuer.jwks_url].some((url) => url?.startsWith("http:"));
  let dispatcher: Promise<Dispatcher> | undefined;

  return async (address, init) => {
    // An issuer's own documents name most of these addresses, and one elsewhere must not point at this machine's ports.
    if (!isSafeUrl(address) || !(allowsHttp || address.startsWith("https:"))) {
      throw new IssuerFailure("it names an address that is not https://");
    }
    dispatcher ??= newDispatcher({ egress, ca: issuer.ca });
    const through = await dispatcher;
    const { origin } = new URL(address);
    return withinTime(stopping, issuerAnswerMsMax, (signal) =>
      boundedRequest(through, new Request(address, init), issuerAnswerBytesMax, signal).catch((error: unknown) => {
        if (error instanceof AnswerTooLarge || error instanceof EgressRefused) throw new IssuerFailure(error.message);
        if (signal.aborted) throw new IssuerFailure(`${origin} did not answer within ${issuerAnswerMsMax} ms`);
        const { code, name } = error as NodeJS.ErrnoException;
        throw new IssuerFailure(`the call to ${origin} failed (${code ?? name})`);
      }),
    );
  };
}
