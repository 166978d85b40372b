import type { IncomingMessage, ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import type { TxcoClient } from "../../client/client.js";
import { ApiError } from "../../client/transport.js";
import { listOrigins, sendThroughChassis } from "../../proxy/chassis-link.js";
import { type Gateway, type GatewayOptions, startGateway } from "../../proxy/gateway.js";
import { type OriginAnswer, type OriginRequest, ownAnswer, writeAnswer } from "../../proxy/messages.js";
import { serveNetworkRequest } from "../../proxy/wire.js";
import type { HeldGrant } from "./held-grant.js";

/** A body this small is read first and sent with its head, which saves waiting for the chassis's go-ahead. */
const bufferedBodyBytesMax = 64 * 1024;

export interface RunNetworkOptions extends Pick<GatewayOptions, "masker" | "inherited" | "advertisedPort"> {
  /** Refuse every origin that the grant does not declare, and cut the tunnels when it ends. */
  readonly confined?: boolean | undefined;
}

export interface RunNetwork extends Gateway {
  /** Answers `/v1/network` on the run's grant socket, for a caller whose token has been checked. */
  serve(request: IncomingMessage, response: ServerResponse): Promise<void>;
}

/** Starts the gateway of a held grant, which follows it through each renewal. */
export async function startRunNetwork(
  { endpoint }: TxcoClient,
  held: HeldGrant,
  { confined, ...options }: RunNetworkOptions,
): Promise<RunNetwork> {
  const origins = await listOrigins(endpoint, await held.token());

  const send = async (asked: OriginRequest): Promise<OriginAnswer> => {
    const { body, length = Number.POSITIVE_INFINITY } = asked;
    const small = body !== undefined && !Buffer.isBuffer(body) && length <= bufferedBodyBytesMax;
    const request = small ? { ...asked, body: await buffer(body) } : asked;
    const mayRepeat = ({ fromOrigin, status }: OriginAnswer): boolean =>
      !fromOrigin &&
      status === 403 &&
      (request.body === undefined || Buffer.isBuffer(request.body) || !request.body.readableDidRead);
    return held
      .withToken((token) => sendThroughChassis(endpoint, token, request), mayRepeat)
      .catch((error: unknown) => ownAnswer(503, "unavailable", (error as Error).message));
  };

  const isRefused = (error: unknown): boolean => {
    if (error instanceof ApiError && error.status === 403) return true;
    throw error;
  };
  const hasEnded = (): Promise<boolean> =>
    held.withToken(
      (token) => listOrigins(endpoint, token).then(() => false, isRefused),
      (ended) => ended,
    );

  const gateway = await startGateway({ ...options, origins, send, confinedUntil: confined ? hasEnded : undefined });
  const listing = Buffer.from(JSON.stringify({ ok: true, origins }));
  return {
    ...gateway,
    async serve(request, response) {
      // Unlike the proxy, this route never reaches an origin that the grant does not declare.
      if (request.method === "POST")
        return serveNetworkRequest(request, response, (asked, proceed) => {
          proceed();
          return gateway.declares(asked.origin) ? gateway.send(asked) : send(asked);
        });
      writeAnswer(response, {
        status: 200,
        headers: [["Content-Type", "application/json"]],
        body: listing,
        fromOrigin: false,
      });
    },
  };
}
