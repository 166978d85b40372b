import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { chmodSync, mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import { createServer, type IncomingMessage } from "node:http";
import { join } from "node:path";
import type { Masker } from "../../masking/index.js";
import { openingIn, parseAnswer } from "../../sandbox-cli/opening.js";
import { approvalWaitPath } from "../../sandbox-cli/waiting.js";
import { writeLauncherShim } from "../../system/launcher-shim.js";
import { socketRoot } from "../../system/private-socket.js";
import type { RunNetwork } from "./run-network.js";

/** Above what the chassis takes, so that its limits are the ones that callers meet. */
const requestBytesMax = 4 * 1024 * 1024;
const openPath = "/v1/open";
const accessPath = "/v1/access";
const networkPath = "/v1/network";
const capabilityPrefix = "/v1/cap/";

export interface RelayAnswer {
  status: number;
  headers: Record<string, string>;
  body: Buffer;
}

export interface RelayOptions {
  /** What the child must present as `Txco-Run-Grant`. */
  token: string;
  masker: Masker;
  network?: Pick<RunNetwork, "serve"> | undefined;
  forward: (path: string, body: Buffer) => Promise<RelayAnswer>;
}

export interface Relay {
  socketPath: string;
  binPath: string;
  serve(options: RelayOptions): void;
  close(): Promise<void>;
}

/** A private socket for a child's openings and capability calls, so that what it opens is masked too. */
export async function startRelay(): Promise<Relay> {
  // The folder is new, and only this user can enter it.
  const folder = mkdtempSync(join(socketRoot(), "txco-run-"));
  const socketPath = join(folder, "grant.sock");
  const server = createServer();
  const serve = (options: RelayOptions): void => {
    server.on("request", async (request, response) => {
      if (request.url === networkPath && options.network && holdsToken(request, options.token))
        return options.network.serve(request, response).catch(() => response.destroy());
      const { status, headers, body } = await relay(request, options).catch(() => failure(503, "unavailable"));
      response.writeHead(status, { ...headers, "content-type": "application/json" }).end(body);
    });
  };
  const close = async (): Promise<void> => {
    server.close();
    server.closeAllConnections();
    await rm(folder, { recursive: true, force: true });
  };
  try {
    await once(server.listen(socketPath), "listening");
    chmodSync(socketPath, 0o600);
    return { socketPath, binPath: writeLauncherShim(folder), serve, close };
  } catch (error) {
    await close();
    throw error;
  }
}

async function relay(request: IncomingMessage, { token, masker, forward }: RelayOptions): Promise<RelayAnswer> {
  const path = request.url ?? "";
  const opens = path === openPath;
  if (path === networkPath) return failure(403, "refused", "This token has no network.");
  const calls = path.startsWith(capabilityPrefix);
  if (request.method !== "POST" || !(opens || calls || path === accessPath || path === approvalWaitPath)) {
    return failure(
      404,
      "not_found",
      `This socket serves only POST ${openPath}, ${accessPath}, ${approvalWaitPath} and ${capabilityPrefix}NAME.`,
    );
  }
  if (!holdsToken(request, token)) {
    return opens || path === approvalWaitPath ? failure(403, "refused") : failure(401, "unauthorized");
  }
  // Making the schemas of names would be a part of every program's start.
  const { capabilityName } = await import("../../events/names.js");
  if (calls && !capabilityName.safeParse(path.slice(capabilityPrefix.length)).success) {
    return failure(404, "no_capability");
  }
  const body = await readBody(request);
  if (!body) return failure(400, "bad_request", `The request is over ${requestBytesMax} bytes.`);

  const answer = await forward(path, body);
  if (opens && answer.status === 200) {
    const opening = openingIn(parseAnswer(answer.body));
    // What cannot be read cannot be masked, so it is not passed on.
    if (!opening) return failure(503, "unavailable");
    for (const value of opening.secrets) masker.add(value);
  }
  const headers = Object.entries(answer.headers).filter(([name]) => name.toLowerCase().startsWith("txco-"));
  return { ...answer, headers: Object.fromEntries(headers) };
}

/** Undefined past the limit. The rest is then read and dropped, so that the caller still gets its answer. */
export function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on("error", reject).on("end", () => resolve(Buffer.concat(chunks)));
    request.on("data", (chunk: Buffer) => {
      size += chunk.length;
      if (size > requestBytesMax) resolve(undefined);
      else chunks.push(chunk);
    });
  });
}

function holdsToken({ headers }: IncomingMessage, expected: string): boolean {
  return sameToken(String(headers["txco-run-grant"] ?? ""), expected);
}

export function sameToken(presented: string, expected: string): boolean {
  const digest = (token: string): Buffer => createHash("sha256").update(token).digest();
  return timingSafeEqual(digest(presented), digest(expected));
}

function failure(status: number, code: string, message?: string): RelayAnswer {
  return { status, headers: {}, body: Buffer.from(JSON.stringify({ ok: false, error: { code, message } })) };
}
