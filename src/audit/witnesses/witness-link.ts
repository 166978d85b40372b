import type { Dispatcher } from "undici";
import { type Cosignature, cosignatureIn } from "../../notes/cosignature.js";
import { AnswerTooLarge, boundedRequest } from "../../runtime/bounded-request.js";
import { type Egress, EgressRefused, newDispatcher } from "../../runtime/egress.js";
import { withinTime } from "../../runtime/time-limit.js";
import { type DeclaredWitness, noteKeyOf } from "../../stacks/access/witnesses.js";

/** Room for several post-quantum cosignatures beside the one that is wanted. */
const answerBytesMax = 64 * 1024;
const answerMsMax = 8000;

export type WitnessAnswer =
  | { readonly kind: "cosigned"; readonly cosignature: Cosignature }
  | { readonly kind: "other_size"; readonly size: number }
  | { readonly kind: "inconsistent" }
  /** Asking again will not help until someone changes a setting. */
  | { readonly kind: "refused"; readonly why: string }
  | { readonly kind: "failed"; readonly why: string };

const refusals: Readonly<Record<number, string>> = {
  403: "it does not trust the ledger's key (403); give it what `txco ledger key` prints",
  404: "it does not know the ledger's origin (404); check the url, and give it what `txco ledger key` prints",
  410: "it has moved on to another origin of this ledger (410), so a restore replaced this history",
};

/** Speaks C2SP tlog-witness to one witness. Of what that sends, only a status, a size or a cosignature goes further. */
export class WitnessLink {
  readonly witness: DeclaredWitness;
  readonly #egress: Egress | undefined;
  readonly #stopping: AbortSignal;
  #dispatcher: Promise<Dispatcher> | undefined;

  constructor(witness: DeclaredWitness, egress: Egress | undefined, stopping: AbortSignal) {
    this.witness = witness;
    this.#egress = egress;
    this.#stopping = stopping;
  }

  /** `proof` is in hex. */
  addCheckpoint(old: number, proof: readonly string[], checkpoint: string): Promise<WitnessAnswer> {
    const { url, ca } = this.witness;
    const hashes = proof.map((hash) => `${Buffer.from(hash, "hex").toString("base64")}\n`);
    const request = new Request(`${url}/add-checkpoint`, {
      method: "POST",
      body: `old ${old}\n${hashes.join("")}\n${checkpoint}`,
    });
    this.#dispatcher ??= newDispatcher({ egress: this.#egress, ca });
    const dispatcher = this.#dispatcher;
    return withinTime(this.#stopping, answerMsMax, async (signal): Promise<WitnessAnswer> => {
      try {
        const response = await boundedRequest(await dispatcher, request, answerBytesMax, signal);
        return this.#read(response.status, await response.text(), checkpoint);
      } catch (error) {
        if (error instanceof EgressRefused) return { kind: "refused", why: error.message };
        if (error instanceof AnswerTooLarge) return { kind: "failed", why: `it sent over ${answerBytesMax} bytes` };
        if (signal.aborted) return { kind: "failed", why: `it did not answer within ${answerMsMax / 1000} s` };
        const { code, name } = error as NodeJS.ErrnoException;
        return { kind: "failed", why: `the call failed (${code ?? name})` };
      }
    });
  }

  #read(status: number, body: string, checkpoint: string): WitnessAnswer {
    if (status === 200) {
      const cosignature = cosignatureIn(checkpoint + body, noteKeyOf(this.witness));
      // After an empty line, it would be a cosignature of some longer text.
      if (cosignature !== undefined && !/^\n|\n\n/.test(body)) return { kind: "cosigned", cosignature };
      return { kind: "failed", why: "its answer has no cosignature by the key in TENANT.yaml" };
    }
    if (status === 409 && /^(0|[1-9]\d{0,14})\n?$/.test(body)) return { kind: "other_size", size: Number(body) };
    if (status === 422) return { kind: "inconsistent" };
    const refusal = refusals[status];
    return refusal === undefined ? { kind: "failed", why: `it answered ${status}` } : { kind: "refused", why: refusal };
  }
}
