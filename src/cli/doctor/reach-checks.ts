import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { type PeerCertificate, TLSSocket } from "node:tls";
import { openRequest } from "../../client/connection.js";
import { type Endpoint, type HttpAnswer, readAnswer } from "../../client/transport.js";
import { isLoopback } from "../../stacks/network/network-shape.js";
import { version } from "../../system/version.js";
import { checkValidity } from "./certificate.js";
import { Check, type Finding } from "./finding.js";

export const answerMsMax = 10_000;
const skewMsAdvised = 5000;
/** Past this, grants and ID tokens from the faster clock are refused. */
const skewMsMax = 60_000;

const [address, tls] = [new Check("address"), new Check("tls")];
const renew = "have the chassis's certificate renewed, or correct this machine's clock";

/** By the code of the error. The first that fits counts. */
const cures: readonly [code: RegExp, check: Check, cure: string][] = [
  [/EPROTO|WRONG_VERSION/, tls, "that port does not speak TLS: write http:// in TXCO_URL, or give the node --tls-cert"],
  [/CERT_HAS_EXPIRED|CERT_NOT_YET_VALID/, tls, renew],
  [/ALTNAME/, tls, "use a name in TXCO_URL that the certificate lists, or have one issued for this name"],
  [/CERT|SIGNATURE/, tls, "set TXCO_CA_FILE to the PEM certificate of the authority that issued it"],
  [/ENOTFOUND|EAI_AGAIN/, address, "correct the host in TXCO_URL, or this machine's DNS"],
  [/ECONNREFUSED/, address, "nothing listens there: start the node, or correct the port in TXCO_URL"],
  [/ECONNRESET/, address, "if the chassis serves TLS, write https:// in TXCO_URL"],
];

export interface Greeting extends HttpAnswer {
  readonly certificate: PeerCertificate | undefined;
  /** This machine's clock, before the request and after the answer. */
  readonly between: readonly [number, number];
}

/** It sends no credential. Unlike the client's own errors, these keep their codes. */
async function greet(endpoint: Endpoint): Promise<Greeting> {
  const asked = Date.now();
  const target = new URL(`${endpoint.url.replace(/\/+$/, "")}/healthz`);
  const options = { method: "GET", headers: {}, ca: endpoint.ca, signal: AbortSignal.timeout(answerMsMax) };
  const request = await openRequest(target, options);
  const [response] = (await once(request.end(), "response")) as [IncomingMessage];
  const certificate = response.socket instanceof TLSSocket ? response.socket.getPeerCertificate() : undefined;
  return { ...(await readAnswer(endpoint, response)), certificate, between: [asked, Date.now()] };
}

function unanswered(origin: string, { code = "", message }: NodeJS.ErrnoException): Finding {
  const [, check = address, cure = "check TXCO_URL, the proxy variables, and any firewall on the way"] =
    cures.find(([pattern]) => pattern.test(code)) ?? [];
  const cause = { ABORT_ERR: `silent for ${answerMsMax / 1000} s`, EPROTO: code }[code] ?? (message || code);
  return check.fail(`no answer from ${origin} (${cause})`, cure);
}

function notAChassis(origin: string, status: number): Finding {
  const cure =
    status >= 500
      ? "a proxy there reaches no node: check its upstream addresses, and that the nodes run"
      : "give the admin listener's address in TXCO_URL, with its scheme and no path; its default port is 8081";
  return address.fail(`${origin} answers ${status}, and not as a chassis's admin listener`, cure);
}

function checkTransport(url: URL, { certificate }: Greeting): Finding {
  if (certificate !== undefined) return checkValidity(tls, certificate, renew);
  if (isLoopback(url)) return tls.skip("plain HTTP stays on this machine");
  return tls.warn("tokens and secrets cross the network as plain HTTP", "serve TLS, and write https:// in TXCO_URL");
}

function checkClock({ headers, between: [asked, answered] }: Greeting): Finding {
  const clock = new Check("clock");
  // The first release sends only Date, which a proxy may have replaced with its own.
  const theirs = Date.parse(headers["txco-time"] ?? headers.date ?? "");
  if (Number.isNaN(theirs)) return clock.skip("the chassis does not tell its time");
  const skewMs = Math.max(asked - theirs, theirs - answered, 0);
  if (skewMs <= skewMsAdvised) return clock.ok(`within ${skewMsAdvised / 1000} s of the chassis's`);
  return clock[skewMs > skewMsMax ? "fail" : "warn"](
    `this machine's clock is ${Math.round(skewMs / 1000)} s ${theirs < asked ? "ahead of" : "behind"} the chassis's`,
    "keep both machines' clocks in step, as with: timedatectl set-ntp true",
  );
}

function checkVersion({ headers: { "txco-version": theirs } }: Greeting): Finding {
  const check = new Check("version");
  if (theirs === version) return check.ok(`the chassis and this command are both ${version}`);
  const older = theirs === undefined || theirs.localeCompare(version, "en", { numeric: true }) < 0;
  const message = `this command is ${version}, and the chassis is ${theirs ?? "too old to tell its version"}`;
  return check.warn(message, older ? "upgrade the chassis, which lacks newer commands' ops" : "upgrade this txco");
}

/** Answers whether a chassis is there. An address may hold a password, so only its origin is shown. */
export async function* checkReach(endpoint: Endpoint): AsyncGenerator<Finding, boolean> {
  const url = new URL(endpoint.url);
  let greeting: Greeting;
  try {
    greeting = await greet(endpoint);
  } catch (error) {
    yield unanswered(url.origin, error as Error);
    return false;
  }
  if (greeting.body.toString() !== '{"ok":true}') {
    yield notAChassis(url.origin, greeting.status);
    return false;
  }
  yield address.ok(`a chassis answers at ${url.origin}`);
  yield* [checkTransport(url, greeting), checkClock(greeting), checkVersion(greeting)];
  return true;
}
