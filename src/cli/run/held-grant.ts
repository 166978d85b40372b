import type { TxcoClient } from "../../client/client.js";
import { type HttpAnswer, isPassing } from "../../client/transport.js";
import type { RunGrantView } from "../../features/grants/run-grant-view.js";
import type { Masker } from "../../masking/index.js";
import type { OpParams } from "../../server/api.js";
import { note } from "../session.js";

const renewRetryMsMax = 5000;
const closeWaitMsMax = 10_000;

function lifeMsOf({ issued_at, expires_at }: RunGrantView): number {
  return Date.parse(expires_at) - Date.parse(issued_at);
}

/** A run grant and its token, held for one program: through each renewal, until it is closed. */
export class HeldGrant {
  readonly #client: TxcoClient;
  readonly #stack: string | undefined;
  readonly #masker: Masker;
  #grant: RunGrantView;
  #token = "";
  #tokenFor: string | undefined;
  #renewal: Promise<void> = Promise.resolve();
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  static async mint(
    client: TxcoClient,
    stack: string | undefined,
    params: OpParams<"delegate/mint">,
    masker: Masker,
  ): Promise<HeldGrant> {
    return new HeldGrant(client, stack, masker, await client.call("delegate/mint", params, { stack }));
  }

  private constructor(client: TxcoClient, stack: string | undefined, masker: Masker, grant: RunGrantView) {
    this.#client = client;
    this.#stack = stack;
    this.#masker = masker;
    this.#grant = grant;
  }

  get grant(): RunGrantView {
    return this.#grant;
  }

  /** The current generation's token, which is masked from then on. */
  async token(): Promise<string> {
    const { id } = this.#grant;
    if (this.#tokenFor !== id) {
      this.#token = await this.#client.handOver(id, { stack: this.#stack });
      this.#tokenFor = id;
      this.#masker.add(Buffer.from(this.#token));
    }
    return this.#token;
  }

  /** Presents the current token. A request that a renewal overtook is put again, under the new generation. */
  async present(path: string, body: Buffer): Promise<HttpAnswer> {
    await this.#renewal;
    const presented = this.#grant.id;
    const answer = await this.#client.present(await this.token(), path, body);
    if (answer.status !== 401 && answer.status !== 403) return answer;
    await this.#renewal;
    return presented === this.#grant.id ? answer : this.#client.present(await this.token(), path, body);
  }

  /** Renews halfway through each generation's life, measured by the chassis's clock. */
  keepRenewing(): void {
    this.#renewAfter(Math.max(lifeMsOf(this.#grant) / 2, 250));
  }

  async close(reason: string): Promise<void> {
    this.#closed = true;
    clearTimeout(this.#timer);
    await this.#renewal;
    const { id, expires_at } = this.#grant;
    const options = { stack: this.#stack, signal: AbortSignal.timeout(closeWaitMsMax) };
    await this.#client.call("delegate/close", { id, reason }, options).catch(({ message }: Error) => {
      note(`txco run: ${id} was not closed, and ends by ${expires_at} at the latest: ${message}`);
    });
  }

  #renewAfter(waitMs: number): void {
    if (this.#closed) return;
    this.#timer = setTimeout(() => {
      this.#renewal = this.#renew(waitMs);
    }, waitMs);
  }

  async #renew(waitedMs: number): Promise<void> {
    try {
      const options = { stack: this.#stack, signal: AbortSignal.timeout(closeWaitMsMax) };
      const before = this.#grant;
      this.#grant = await this.#client.call("delegate/renew", { id: before.id }, options);
      const { expires_at } = this.#grant;
      if (expires_at !== before.expires_at || lifeMsOf(this.#grant) >= lifeMsOf(before)) this.keepRenewing();
      else note(`txco run: the grant cannot be renewed past ${expires_at}, when its credential or its parent expires`);
    } catch (error) {
      if (isPassing(error)) this.#renewAfter(Math.min(Math.max(waitedMs / 4, 1000), renewRetryMsMax));
      else note(`txco run: the grant is no longer renewed: ${(error as Error).message}`);
    }
  }
}
