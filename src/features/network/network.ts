import { LRUCache } from "lru-cache";
import type { Logger } from "pino";
import { reply } from "../../commands/decision.js";
import { usableGrant } from "../../commands/grants/usable-grant.js";
import type { Used } from "../../commands/network/network-call.js";
import { originsOf } from "../../commands/network/origins.js";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { type OriginAnswer, type OriginRequest, ownAnswer } from "../../proxy/messages.js";
import { type DialOptions, failureAnswer, OriginClient } from "../../proxy/origin-client.js";
import type { OriginView } from "../../proxy/wire.js";
import { Admission, type AdmissionLimits } from "../../runtime/admission.js";
import { asRefused } from "../../runtime/op.js";
import { perTenant, type Tenant } from "../../runtime/tenant.js";
import { heldAnswer } from "../approvals/held-answer.js";
import { readHeldBody } from "../approvals/held-body.js";
import { boundHeaders } from "../approvals/held-headers.js";
import type { Cargo } from "../approvals/shown.js";
import type { GrantUses } from "../grants/grant-uses.js";
import type { Bearer } from "../grants/run-token-routes.js";
import { InjectedSecrets } from "./injected-secret.js";
import { maskedAnswer } from "./masked-answer.js";
import { OpenStreams } from "./open-streams.js";

/** The requests of one tenant that are open on this node. Each run grant has a share. */
export const openRequestLimits: AdmissionLimits = { totalMax: 2048, shareMax: 256 };

export interface NetworkOptions {
  readonly uses: GrantUses;
  readonly idleMs: number;
  /** Where the origins in an operator's files may be. */
  readonly operatorLookup: DialOptions["lookup"];
  readonly stopping: AbortSignal;
  readonly log: Logger;
}

/** The ways in which one request can be stopped, and what must follow whichever way it ends. */
class Exchange {
  cutShort = false;
  readonly #onCut: (() => void)[] = [];
  readonly #onEnd: (() => void)[] = [];

  readonly whenCut = (giveUp: () => void): void => void (this.cutShort ? giveUp() : this.#onCut.push(giveUp));

  readonly cut = (): void => {
    this.cutShort = true;
    for (const giveUp of this.#onCut.splice(0)) giveUp();
  };

  whenOver(tidy: () => void): void {
    this.#onEnd.push(tidy);
  }

  readonly end = (): void => {
    for (const tidy of this.#onEnd.splice(0)) tidy();
  };
}

/** Decides requests through the network, and sends those that it allows. The secret goes nowhere but to the origin. */
export class Network {
  readonly #options: NetworkOptions;
  readonly #secrets = new InjectedSecrets();
  /** One that is dropped closes its own connections once they are idle. */
  readonly #clients = new LRUCache<string, OriginClient>({ max: 1024 });
  readonly #admissionOf = perTenant(() => new Admission(openRequestLimits));
  readonly #streamsOf: (tenant: Tenant) => OpenStreams;

  constructor(options: NetworkOptions) {
    this.#options = options;
    this.#streamsOf = perTenant((tenant) => new OpenStreams(tenant, options.stopping));
  }

  /** Undefined if the grant could make no request. */
  origins({ requester, presentation }: Bearer): Promise<OriginView[] | undefined> {
    const { ledger } = requester.tenant;
    return ledger.submit(ledger.ownCaller(), (state, context) => {
      const grant = usableGrant(state, context, presentation);
      return reply(
        grant &&
          originsOf(state, grant.sandboxes).map(({ injection, baseUrl, basePath, ...named }) => ({
            ...named,
            allow: injection && [...injection.allow],
            base_url: baseUrl,
            base_path: basePath,
          })),
      );
    });
  }

  lookupFor({ byOperator }: RunGrant): DialOptions["lookup"] {
    return byOperator && this.#options.operatorLookup;
  }

  /** `proceed` is called once the request is on the record, and its body is wanted. */
  async send(bearer: Bearer, request: OriginRequest, proceed?: () => void): Promise<OriginAnswer> {
    const { tenant, caller } = bearer.requester;
    const leave = this.#admissionOf(tenant).enter(bearer.presentation.grant);
    if (leave === undefined) {
      const message = `a run grant has at most ${openRequestLimits.shareMax} requests open, and a tenant ${openRequestLimits.totalMax}`;
      return ownAnswer(429, "too_many", message, [["Retry-After", "1"]]);
    }
    const exchange = new Exchange();
    exchange.whenOver(leave);
    request.whenAbandoned?.(exchange.cut);
    const answer = await this.#decideAndSend(bearer, request, exchange, proceed).catch((error: unknown) => {
      const cause = asRefused(error)?.message;
      this.#options.log.warn({ rid: caller.rid, ...(cause ? { cause } : { err: error }) }, "a request was not sent");
      return ownAnswer(503, "unavailable", "the chassis could not record this request, so it was not sent");
    });
    const { body } = answer;
    if (Buffer.isBuffer(body) || body.destroyed) exchange.end();
    else {
      body.on("close", exchange.end);
      exchange.whenCut(() => body.destroy());
    }
    return answer;
  }

  async #decideAndSend(
    bearer: Bearer,
    request: OriginRequest,
    exchange: Exchange,
    proceed: (() => void) | undefined,
  ): Promise<OriginAnswer> {
    const { requester, presentation } = bearer;
    const { origin, method } = request;
    const held: { body?: Buffer | "too_large" } = {};
    const cargo = async (): Promise<Cargo | "too_large"> => {
      held.body = await readHeldBody(request, () => proceed?.(), this.#options.idleMs);
      if (held.body === "too_large") return held.body;
      return { path: request.path, headers: boundHeaders(request.headers), body: held.body.toString("base64") };
    };
    const target = { origin, method, path: request.path.split("?", 1)[0] ?? "" };
    const outcome = await this.#options.uses.use(requester, presentation, target, { reason: request.reason, cargo });
    if (outcome.status === "denied") {
      const { rid = requester.caller.rid, approval } = outcome;
      const waiting = heldAnswer(outcome);
      if (waiting !== undefined)
        return ownAnswer(waiting.status, waiting.error.code, waiting.error.message, [["Txco-Rid", rid]], approval);
      return ownAnswer(403, "refused", `refused; see why with: txco audit explain ${rid}`, [["Txco-Rid", rid]]);
    }
    exchange.whenOver(this.#streamsOf(requester.tenant).add(presentation, exchange.cut));
    if (held.body === "too_large")
      return ownAnswer(503, "unavailable", "the rules changed while the body was read, so it was not sent; try again");
    if (held.body === undefined) proceed?.();
    const sent = held.body === undefined ? request : { ...request, body: held.body };
    const answer = await this.#call(bearer, outcome, sent, exchange).catch((error: unknown) => {
      const stopped = exchange.cutShort;
      exchange.cut();
      return stopped
        ? ownAnswer(502, "cut", "the run grant ended, or the chassis stopped")
        : failureAnswer(origin, error);
    });
    return { ...answer, headers: [...answer.headers, ["Txco-Rid", requester.caller.rid]] };
  }

  async #call(
    { requester: { tenant, caller } }: Bearer,
    used: Used & { readonly secret: SecretBytes },
    request: OriginRequest,
    exchange: Exchange,
  ): Promise<OriginAnswer> {
    const injected = this.#secrets.of(used, used.secret);
    if (!injected.fitsHeader) throw new Error("the secret holds a line break or a control character, as no header may");
    const headers = injected.addTo(request.headers);
    const response = await this.#clientFor(used).send({ ...request, headers, whenAbandoned: exchange.whenCut });

    const { method: _method, entry: _entry, ...data } = used.recorded;
    let recorded: Promise<void> | undefined;
    const echoed = (): Promise<void> => (recorded ??= tenant.ledger.record(caller, { type: "SecretEchoed", data }));
    return maskedAnswer(request.method, response, { masker: injected.masker, echoed });
  }

  /** A connection that was opened under one trust or limit is never reused under another. */
  #clientFor({ grant, injection: { ca }, recorded: { origin } }: Used): OriginClient {
    const { idleMs } = this.#options;
    const key = `${origin} ${grant.byOperator} ${ca}`;
    let client = this.#clients.get(key);
    if (client === undefined) {
      client = new OriginClient(origin, { ca, idleMs, lookup: this.lookupFor(grant) });
      this.#clients.set(key, client);
    }
    return client;
  }
}
