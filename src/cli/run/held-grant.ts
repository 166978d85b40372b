import { EventEmitter, once } from "node:events";
import type { TxcoClient } from "../../client/client.js";
import { ApiError, errorOf, type HttpAnswer, isPassing, jsonOf } from "../../client/transport.js";
import type { RunGrantView } from "../../features/grants/run-grant-view.js";
import type { Masker } from "../../masking/index.js";
import { approvalWaitPath, decisionOn, grantEndedNote } from "../../sandbox-cli/waiting.js";
import type { OpParams } from "../../server/api.js";
import { approvalLink, heldBy, pollSignal } from "../approvals/requester.js";
import type { Credential } from "../credentials/credential.js";
import { note } from "../session.js";

const renewRetryMsMax = 5000;
const signInRetryMsMax = 30_000;
const closeWaitMsMax = 10_000;

/** The first use of `performance` loads modules, which would delay the program's start. */
const uptimeMs = (): number => process.uptime() * 1000;

function lifeMsOf({ issued_at, expires_at }: RunGrantView): number {
  return Date.parse(expires_at) - Date.parse(issued_at);
}

/** Who mints a grant, and what hides its tokens from the program's output. */
export interface Holder {
  readonly client: TxcoClient;
  readonly credential: Credential;
  readonly stack: string | undefined;
  readonly masker: Masker;
}

/** A run grant and its token, held for one program: through each renewal, until it is closed. */
export class HeldGrant {
  readonly #client: TxcoClient;
  readonly #credential: Credential;
  readonly #stack: string | undefined;
  readonly #masker: Masker;
  readonly #news = new EventEmitter<{ renewed: [] }>();
  #grant: RunGrantView;
  #token: { readonly grant: string; readonly fetched: Promise<string> } | undefined;
  #mintedAt = uptimeMs();
  #renewal: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  /** Set while no renewal would end later than this generation does. */
  #capped = false;
  #renewing = false;
  readonly #closing = new AbortController();

  static async mint(holder: Holder, params: OpParams<"delegate/mint">): Promise<HeldGrant> {
    return new HeldGrant(holder, await holder.client.call("delegate/mint", params, { stack: holder.stack }));
  }

  private constructor({ client, credential, stack, masker }: Holder, grant: RunGrantView) {
    this.#client = client;
    this.#credential = credential;
    this.#stack = stack;
    this.#masker = masker;
    this.#grant = grant;
    this.#maskCredential();
  }

  get grant(): RunGrantView {
    return this.#grant;
  }

  /** The grant's id, once any renewal that is under way has ended. */
  async currentGeneration(): Promise<string> {
    await this.#renewal;
    return this.#grant.id;
  }

  /** The grant's id, once that is no longer `id`. */
  async generationAfter(id: string): Promise<string> {
    if (this.#grant.id === id) await once(this.#news, "renewed");
    return this.#grant.id;
  }

  /** The current generation's token, which is masked from then on. */
  token(): Promise<string> {
    const { id } = this.#grant;
    if (this.#token?.grant !== id) this.#token = { grant: id, fetched: this.#fetchToken(id) };
    return this.#token.fetched;
  }

  present(path: string, body: Buffer | string, signal?: AbortSignal): Promise<HttpAnswer> {
    return this.withToken(
      (token) => this.#client.present(token, path, body, signal),
      ({ status }) => status === 401 || status === 403,
    );
  }

  /** The state of an approval that holds back this work, as soon as it is not pending or after `timeout` seconds. */
  async approvalState(id: string, timeout: number): Promise<string> {
    const answer = await this.present(approvalWaitPath, JSON.stringify({ id, timeout }), pollSignal(timeout));
    if (answer.status === 403) throw new ApiError("refused", grantEndedNote(id), answer.status);
    if (answer.status !== 200) throw errorOf(answer);
    return jsonOf<{ state: string }>(answer).state;
  }

  /** Presents the current token. A request that a renewal overtook is put again, under the new generation. */
  async withToken<Answer>(
    ask: (token: string) => Promise<Answer>,
    isRefusal: (answer: Answer) => boolean,
  ): Promise<Answer> {
    await this.#renewal;
    const presented = this.#grant.id;
    const answer = await ask(await this.token());
    if (!isRefusal(answer)) return answer;
    await this.#renewal;
    return presented === this.#grant.id ? answer : ask(await this.token());
  }

  /** Renews halfway through each generation's life, measured by the chassis's clock. */
  keepRenewing(): void {
    this.#renewing = !this.#closing.signal.aborted;
    this.#renewAfter(Math.max(lifeMsOf(this.#grant) / 2, 250));
  }

  async stopRenewing(): Promise<void> {
    this.#renewing = false;
    clearTimeout(this.#timer);
    await this.#renewal;
  }

  /** Starts the grant's `ttl` afresh, and renews no further. */
  async renewOnce(): Promise<void> {
    await this.stopRenewing();
    this.#renewal = this.#renew(0);
    await this.#renewal;
  }

  async close(reason: string): Promise<void> {
    this.#closing.abort();
    await this.stopRenewing();
    // A long job outlives its sign-in, whose use would go on the record as a refusal.
    if (this.#credential.extendPast !== undefined && this.#hasExpired()) return;
    const { id, expires_at } = this.#grant;
    const options = { stack: this.#stack, signal: AbortSignal.timeout(closeWaitMsMax) };
    await this.#client.call("delegate/close", { id, reason }, options).catch(({ message }: Error) => {
      note(`txco run: ${id} was not closed, and ends by ${expires_at} at the latest: ${message}`);
    });
  }

  async #fetchToken(id: string): Promise<string> {
    try {
      const token = await this.#client.handOver(id, { stack: this.#stack });
      this.#masker.add(Buffer.from(token));
      return token;
    } catch (error) {
      this.#token = undefined;
      throw error;
    }
  }

  /** By the time that has passed here, since this machine's clock may be wrong. The chassis rounds to seconds. */
  #hasExpired(): boolean {
    return uptimeMs() - this.#mintedAt > lifeMsOf(this.#grant) + 1000;
  }

  #renewAfter(waitMs: number): void {
    if (!this.#renewing) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => {
      this.#renewal = this.#renew(waitMs);
    }, waitMs);
  }

  #maskCredential(): void {
    for (const secret of this.#credential.secrets()) this.#masker.add(Buffer.from(secret));
  }

  /** A grant ends with its credential, so one that would cut the next generation short is replaced first. */
  async #signInAgain(): Promise<boolean> {
    try {
      return (await this.#credential.extendPast?.(Date.parse(this.#grant.expires_at) + lifeMsOf(this.#grant))) ?? false;
    } catch (error) {
      if (!this.#capped) note(`txco run: signing in again failed: ${(error as Error).message}`);
      return false;
    } finally {
      this.#maskCredential();
    }
  }

  async #renew(waitedMs: number): Promise<void> {
    const { expires_at, approved_until } = this.#grant;
    if (expires_at === approved_until) {
      if (this.#renewing)
        note(`txco run: the grant cannot be renewed past ${expires_at}, when its approval ends (renew_for)`);
      return;
    }
    try {
      if ((await this.#signInAgain()) || !this.#capped) await this.#nextGeneration();
      if (!this.#renewing) return;
      if (!this.#capped) return this.keepRenewing();
      const mayExtend = this.#credential.extendPast !== undefined && !this.#hasExpired();
      if (mayExtend) this.#renewAfter(Math.min(Math.max(lifeMsOf(this.#grant) / 8, 250), signInRetryMsMax));
    } catch (error) {
      const approval = heldBy(error);
      if (approval !== undefined) void this.#renewOnceApproved(approval);
      else if (isPassing(error)) this.#renewAfter(Math.min(Math.max(waitedMs / 4, 1000), renewRetryMsMax));
      else note(`txco run: the grant is no longer renewed: ${(error as Error).message}`);
    }
  }

  /** A renewal is held when a sandbox has changed. The program goes on meanwhile, under the generation that it has. */
  async #renewOnceApproved(id: string): Promise<void> {
    const [client, closing] = [this.#client, this.#closing.signal];
    note(`txco run: renewing the grant needs approval by ${this.#grant.expires_at}: ${approvalLink({ client }, id)}`);
    const outcome = await decisionOn(id, Number.POSITIVE_INFINITY, {
      isPassing: (error) => isPassing(error) && !closing.aborted,
      poll: async (_, timeout) =>
        (await client.call("approval/wait", { id, timeout }, { signal: pollSignal(timeout, closing) })).state,
    }).catch(({ message }: Error) => `not decided: ${message}`);
    if (outcome === "approved") this.#renewAfter(0);
    else if (!closing.aborted) note(`txco run: the grant is no longer renewed: ${id} was ${outcome}`);
  }

  async #nextGeneration(): Promise<void> {
    const options = { stack: this.#stack, signal: AbortSignal.timeout(closeWaitMsMax) };
    const before = this.#grant;
    this.#capped = false;
    this.#grant = await this.#client.call("delegate/renew", { id: before.id }, options);
    this.#mintedAt = uptimeMs();
    this.#news.emit("renewed");
    const { expires_at } = this.#grant;
    this.#capped = expires_at === before.expires_at && lifeMsOf(this.#grant) < lifeMsOf(before);
    if (!this.#capped) return;
    note(`txco run: the grant cannot be renewed past ${expires_at}, when its credential or its parent expires`);
    if (this.#credential.advice !== undefined) note(`txco run: ${this.#credential.advice}`);
  }
}
