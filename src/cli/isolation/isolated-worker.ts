import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { ApiError } from "../../client/transport.js";
import { privateFolder } from "../../isolation/protocol.js";
import { type Access, clientOf } from "../../lifecycle/seat-file.js";
import { writeLauncherShim } from "../../system/launcher-shim.js";
import { socketRoot } from "../../system/private-socket.js";
import { readBody, sameToken } from "../run/relay.js";
import { Isolation, type IsolationTerms } from "./isolation.js";

/** Messages and the roster. A worker that it spawned would be inside its isolation, where no watcher can work. */
const relayedPath =
  /^\/v1\/tenants\/[^/]+(\/ops\/agent\/(send|inbox|read|history|teams|list|status)|\/feeds\/agent\/messages)$/;

const workerVariables = ["TXCO_TEAM", "TXCO_AGENT", "TXCO_SPAWN"];

export interface IsolatedWorker {
  readonly isolation: Isolation;
  readonly variables: Record<string, string>;
  close(): Promise<void>;
}

/** An isolated worker has no way to the chassis, so what it asks with its seat is passed on from a socket. */
export async function isolateWorker(
  terms: IsolationTerms,
  [program = ""]: readonly string[],
  inherited: Record<string, string>,
  seat: Access,
): Promise<IsolatedWorker> {
  const isolation = await Isolation.prepare(
    { ...terms, passEnv: [...(terms.passEnv ?? []), ...workerVariables] },
    program,
  );
  const folder = await mkdtemp(join(socketRoot(), "txco-seat-"));
  const socket = join(folder, "seat.sock");
  const server = createServer((request, response) =>
    relay(seat, request, response).catch((error: unknown) => refuse(response, error)),
  );
  await once(server.listen(socket), "listening");
  const inside: Access = { url: "http://localhost", tenant: seat.tenant, socket, token: seat.token };
  const seatFile = join(privateFolder, "seat");
  isolation.provisions.share(folder);
  isolation.provisions.write([[seatFile, Buffer.from(JSON.stringify(inside))]]);
  return {
    isolation,
    variables: { ...isolation.variables(inherited), TXCO_SEAT: seatFile, TXCO_BIN: writeLauncherShim(folder) },
    async close() {
      server.close();
      server.closeAllConnections();
      await rm(folder, { recursive: true, force: true });
    },
  };
}

async function relay(seat: Access, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const path = relayedPath.exec(request.url ?? "")?.[1];
  if (path === undefined || !sameToken(request.headers.authorization ?? "", `Bearer ${seat.token}`)) {
    throw new ApiError("forbidden", "an isolated worker may only use its own seat, for messages and the roster", 403);
  }
  const body = await readBody(request);
  if (body === undefined) throw new ApiError("invalid_arg", "the request is too large", 400);
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  const answer = await clientOf(seat).stream(path, { body, signal: gone.signal });
  response.writeHead(200, { "content-type": answer.headers["content-type"] }).flushHeaders();
  await pipeline(answer, response);
}

function refuse(response: ServerResponse, error: unknown): void {
  if (response.headersSent || !(error instanceof ApiError)) return void response.destroy();
  const { code, message, status, rid } = error;
  response.writeHead(status || 503, { "content-type": "application/json", ...(rid && { "txco-rid": rid }) });
  response.end(JSON.stringify({ error: { code, message } }));
}
