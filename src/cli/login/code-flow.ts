import { on, once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { RelyingParty } from "../../features/identity/oidc/relying-party.js";
import { CliError, usageError } from "../io/errors.js";
import { note } from "../session.js";
import { tryBrowser } from "./browser.js";

const waitMinutesMax = 10;

async function tell(response: ServerResponse, status: number, text: string): Promise<void> {
  // A browser that has gone is owed nothing.
  if (response.destroyed) return;
  const headers = { "content-type": "text/plain; charset=utf-8", "x-content-type-options": "nosniff" };
  await once(response.writeHead(status, { ...headers, "cache-control": "no-store" }).end(`${text}\n`), "close");
}

/** Any page can send a browser to this port, so a request without the flow's `state` ends nothing. */
async function callbackAt(server: Server, base: string, state: string): Promise<[URL, ServerResponse]> {
  const requests = on(server, "request", { signal: AbortSignal.timeout(waitMinutesMax * 60_000) });
  try {
    for await (const [request, response] of requests as AsyncIterable<[IncomingMessage, ServerResponse]>) {
      const callback = Object.assign(new URL(base), { search: URL.parse(request.url ?? "", base)?.search ?? "" });
      if (callback.searchParams.get("state") === state) return [callback, response];
      void tell(response, 404, "This is not the sign-in that txco login is waiting for.");
    }
  } catch (error) {
    if ((error as Error).name !== "AbortError") throw error;
  }
  const next = "if the browser is on another machine, use --device";
  throw new CliError("timed_out", `no browser came back within ${waitMinutesMax} minutes; ${next}`);
}

/** Sends a browser to the issuer and takes it back on loopback. The browser is told how `use` of the ID token went. */
export async function withCodeFlow<Result>(
  party: RelyingParty,
  port: number,
  use: (idToken: string) => Promise<Result>,
): Promise<Result> {
  const server = createServer().listen(port, "127.0.0.1");
  await once(server, "listening").catch(({ code }: NodeJS.ErrnoException) => {
    throw usageError(`--port: cannot listen on 127.0.0.1:${port} (${code})`);
  });
  let browser: ServerResponse | undefined;
  try {
    const redirectUri = `http://127.0.0.1:${(server.address() as AddressInfo).port}/callback`;
    const { url, secrets } = await party.beginCodeFlow(redirectUri);
    note("To sign in, open this address in a browser on this machine:");
    note(`  ${url}`);
    tryBrowser(url);
    const [callback, response] = await callbackAt(server, redirectUri, secrets.state);
    browser = response;
    const result = await use(await party.finishCodeFlow(callback, secrets));
    await tell(browser, 200, "You are signed in to txco. You can close this tab.");
    return result;
  } catch (error) {
    if (browser !== undefined) await tell(browser, 403, "You are not signed in to txco. Your terminal says why.");
    throw error;
  } finally {
    server.close().closeAllConnections();
  }
}
