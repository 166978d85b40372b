import type { IncomingMessage } from "node:http";
import { type Opening, openingIn } from "../sandbox-cli/opening.js";
import type { OpName, OpParams, OpResult } from "../server/api.js";
import {
  ApiError,
  type Endpoint,
  errorOf,
  exchange,
  type HttpAnswer,
  type HttpRequest,
  jsonOf,
  readAnswer,
  send,
} from "./transport.js";

export interface ClientOptions extends Endpoint {
  /** A credential's token, from `txco auth token create`. */
  readonly token: string;
  readonly tenant?: string | undefined;
}

/** For a credential that has to be fetched, or that changes. */
export interface SourcedClientOptions extends Omit<ClientOptions, "token"> {
  /** Called for each request, so it should keep what it fetched. */
  readonly token: () => Promise<string>;
}

export interface CallOptions {
  /** The stack to act as. A stack or runner credential implies its own. */
  readonly stack?: string | undefined;
  /** Makes a mint safe to retry. */
  readonly idempotencyKey?: string | undefined;
  readonly signal?: AbortSignal | undefined;
}

/** A typed client for one tenant of a chassis's admin API. Every failure is an ApiError. */
export class TxcoClient {
  readonly tenant: string;
  readonly #endpoint: Endpoint;
  readonly #token: string | (() => Promise<string>);

  /** `options.url` is read at each request, so a getter there can follow a chassis that moves. */
  constructor(options: ClientOptions | SourcedClientOptions) {
    this.tenant = options.tenant ?? "default";
    this.#endpoint = options;
    this.#token = options.token;
  }

  get url(): string {
    return this.#endpoint.url;
  }

  /** Where the chassis is, without the credential. */
  get endpoint(): Endpoint {
    const given = this.#endpoint;
    const { ca, socketPath } = given;
    return {
      ca,
      socketPath,
      get url(): string {
        return given.url;
      },
    };
  }

  call<Name extends OpName>(op: Name, params: OpParams<Name>, options?: CallOptions): Promise<OpResult<Name>> {
    return this.post(`/ops/${op}`, params, options);
  }

  /** Signs a token for a run grant, for work that the caller starts. */
  async handOver(grant: string, options?: CallOptions): Promise<string> {
    return (await this.post<{ token: string }>(`/runs/${encodeURIComponent(grant)}/token`, {}, options)).token;
  }

  /** Opens sandboxes with a run token, and answers each variable's exact bytes. */
  async open(runToken: string, sandboxes: readonly string[]): Promise<Map<string, Buffer>> {
    return (await this.opening(runToken, sandboxes)).env;
  }

  /** As `open`, but answers all that the sandboxes give, and which of it is secret. `reason` is for approvers. */
  async opening(runToken: string, sandboxes: readonly string[], reason?: string): Promise<Opening> {
    const answer = await this.present(runToken, "/v1/open", JSON.stringify({ sandboxes, reason }));
    if (answer.status === 403) {
      const refused = answer.headers["txco-sandbox"] ?? sandboxes.join(", ");
      throw new ApiError("refused", `${refused}: refused`, answer.status, answer.headers["txco-rid"]);
    }
    if (answer.status !== 200) throw errorOf(answer);
    const opening = openingIn(jsonOf(answer));
    if (opening === undefined) throw new ApiError("unavailable", "the chassis's answer is not an opening", 502);
    return opening;
  }

  /** Posts to a route that takes a run token instead of the credential, and answers whatever comes back. */
  present(runToken: string, path: string, body: Buffer | string, signal?: AbortSignal): Promise<HttpAnswer> {
    return exchange(this.#endpoint, path, { headers: { "txco-run-grant": runToken }, body, signal });
  }

  /** Posts JSON to a path under this tenant, and answers the JSON that comes back. */
  async post<Answer>(
    path: string,
    body: unknown,
    { stack, idempotencyKey, signal }: CallOptions = {},
  ): Promise<Answer> {
    const query = stack === undefined ? "" : `?${new URLSearchParams({ stack })}`;
    const request = { body: JSON.stringify(body), headers: { "idempotency-key": idempotencyKey }, signal };
    return jsonOf(await readAnswer(this.#endpoint, await this.stream(path + query, request)));
  }

  /** Requests a path under this tenant, and answers the body of a success as it arrives. */
  async stream(path: string, request: HttpRequest): Promise<IncomingMessage> {
    const token = typeof this.#token === "function" ? await this.#token() : this.#token;
    const headers = { ...request.headers, authorization: `Bearer ${token}` };
    const url = `/v1/tenants/${encodeURIComponent(this.tenant)}${path}`;
    const response = await send(this.#endpoint, url, { ...request, headers });
    if (response.statusCode === 200) return response;
    throw errorOf(await readAnswer(this.#endpoint, response));
  }
}
