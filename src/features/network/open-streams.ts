import { carriedOnBy } from "../../commands/network/streams.js";
import type { Presentation } from "../../events/grants/requests.js";
import type { EventType, LedgerEvent } from "../../events/index.js";
import type { Tenant } from "../../runtime/tenant.js";

const reviewEveryMs = 1000;
/** A busy ledger is mostly these, and none of them ends a grant. */
const endsNothing: ReadonlySet<EventType> = new Set([
  "RequestDecided",
  "BudgetCharged",
  "NetworkCalled",
  "SandboxOpened",
  "CapabilityCalled",
]);

interface OpenStream {
  presentation: Presentation;
  readonly cut: () => void;
}

/** One tenant's requests that are under way on this node. Each is cut when its grant ends, on whichever node. */
export class OpenStreams {
  readonly #tenant: Tenant;
  readonly #open = new Set<OpenStream>();
  readonly #stopping: AbortSignal;
  #timer: NodeJS.Timeout | undefined;

  constructor(tenant: Tenant, stopping: AbortSignal) {
    this.#tenant = tenant;
    this.#stopping = stopping;
    tenant.ledger.on("halt", this.#cutAll);
  }

  /** Answers how to say that the stream is over. */
  add(presentation: Presentation, cut: () => void): () => void {
    const stream = { presentation, cut };
    this.#open.add(stream);
    if (this.#timer === undefined) {
      this.#timer = setInterval(() => this.#tick(), reviewEveryMs).unref();
      this.#tenant.ledger.on("commit", this.#committed);
      this.#stopping.addEventListener("abort", this.#cutAll);
    }
    // The commit that allowed the request may have ended the grant too.
    this.#review(stream);
    return () => this.#open.delete(stream);
  }

  readonly #cutAll = (): void => {
    for (const { cut } of this.#open) cut();
  };

  readonly #committed = (events: readonly LedgerEvent[]): void => {
    if (this.#open.size > 0 && events.some(({ type }) => !endsNothing.has(type))) this.#reviewAll();
  };

  /** An expiry must cut while the store is down, and word of another node's commit can be lost. */
  #tick(): void {
    if (this.#open.size === 0) {
      clearInterval(this.#timer);
      this.#timer = undefined;
      this.#tenant.ledger.off("commit", this.#committed);
      this.#stopping.removeEventListener("abort", this.#cutAll);
      return;
    }
    this.#reviewAll();
    this.#tenant.ledger.sync().catch(() => {});
  }

  #reviewAll(): void {
    for (const stream of this.#open) this.#review(stream);
  }

  #review(stream: OpenStream): void {
    const { ledger, clock } = this.#tenant;
    const grant = carriedOnBy(ledger.state, stream.presentation, clock());
    if (grant === undefined) stream.cut();
    else if (grant !== stream.presentation.grant) stream.presentation = { grant, via: stream.presentation.via };
  }
}
