import type { EventData } from "../../events/index.js";
import { signCheckpoint } from "../../keys/checkpoint.js";
import type { KeySet } from "../../keys/key-set.js";
import { restoreMarkOf } from "../../keys/origin.js";
import type { Head } from "../../ledger/commit-tag.js";
import { firstKeySet } from "../../ledger/keyring.js";
import type { Ledger } from "../../ledger/ledger.js";
import type { Cosignature } from "../../notes/cosignature.js";
import { rows } from "../../projections/table.js";
import { consistencySpans, provesConsistency } from "../proof/merkle-proofs.js";
import { subtreeRoots } from "../proof/subtrees.js";
import type { WitnessLink } from "./witness-link.js";

const requestsMax = 4;
/** Every reader of a note must accept this many signatures. */
const signersMax = 16;

/** The key sets that have signed under the present origin, oldest first. */
export function signersOf({ state, origin, keyring }: Ledger): KeySet[] {
  const changes = rows(state.rotations).filter(({ checkpoint_key }) => checkpoint_key.startsWith(`${origin}+`));
  const first = restoreMarkOf(origin) === undefined ? [firstKeySet] : [];
  return [...first, ...changes.map(({ keys }) => keys)].map((id) => keyring.get(id));
}

/** One head on its way to every witness. */
export class Offer {
  readonly ledger: Ledger;
  readonly origin: string;
  readonly head: Head;
  readonly signers: readonly KeySet[];
  /** The signature lines that have come back so far, by witness. */
  readonly cosignatures = new Map<string, string>();
  readonly #proofs = new Map<number, Promise<string[]>>();

  constructor(ledger: Ledger) {
    this.ledger = ledger;
    this.origin = ledger.origin;
    this.head = ledger.head;
    this.signers = signersOf(ledger);
  }

  /** Most witnesses hold the same size, so each proof is made once. */
  proofFrom(size: number): Promise<string[]> {
    const spans = size === 0 ? [] : consistencySpans(size, this.head.size);
    const proof = this.#proofs.get(size) ?? subtreeRoots(this.ledger, spans);
    this.#proofs.set(size, proof);
    return proof;
  }

  /** Whether the proof holds for this ledger's own history, so that a witness's refusal of it means a fork. */
  async proofHolds(size: number): Promise<boolean> {
    const [root = ""] = await subtreeRoots(this.ledger, [{ start: 0, end: size }]);
    return provesConsistency({ size, root }, await this.proofFrom(size), this.head);
  }

  /** Signed by the set `since` and each later one, or by all. The first is kept, as a witness that missed every rotation has it. */
  signedSince(since: string | undefined): string {
    const first = this.signers.findIndex(({ id }) => id === since);
    const signers = this.signers.slice(Math.max(0, first));
    const kept = signers.filter((_, index) => index === 0 || index > signers.length - signersMax);
    return signCheckpoint(this.origin, kept, this.head);
  }
}

/** What is known of a witness. Either may be wrong, which costs one more request. */
export interface Known {
  /** The size of the checkpoint that it holds. */
  readonly holds: number;
  /** The newest key set whose signature alone it accepted. */
  readonly trusts?: string | undefined;
}

export type Submitted = Known &
  (
    | { readonly kind: "cosigned"; readonly cosignature: Cosignature }
    /** Another node has already sent it a later head. */
    | { readonly kind: "overtaken" }
    | { readonly kind: EventData<"WitnessDisagreed">["kind"] }
    | { readonly kind: "refused" | "failed"; readonly why: string }
  );

/** Asks again with only the current key's signature, which is the only way to learn that the old keys can stop signing. */
export async function trustedAfter(link: WitnessLink, offer: Offer, { trusts }: Known): Promise<string | undefined> {
  const current = offer.signers.at(-1)?.id;
  if (trusts === current || offer.signers.length === 1) return trusts;
  const { kind } = await link.addCheckpoint(offer.head.size, [], offer.signedSince(current));
  return kind === "cosigned" ? current : trusts;
}

export async function submit(link: WitnessLink, offer: Offer, known: Known): Promise<Submitted> {
  const { ledger, head } = offer;
  let { holds, trusts } = known;
  for (let requests = 0; requests < requestsMax; requests++) {
    const old = holds > head.size ? 0 : holds;
    const checkpoint = offer.signedSince(trusts);
    const answer = await link.addCheckpoint(old, await offer.proofFrom(old), checkpoint);
    if (answer.kind === "cosigned") return { ...answer, holds: head.size, trusts };
    if (answer.kind === "refused" && checkpoint !== offer.signedSince(undefined)) {
      trusts = undefined;
      continue;
    }
    if (answer.kind === "refused" || answer.kind === "failed") return { ...answer, holds, trusts };

    if (answer.kind === "other_size" && answer.size !== old) {
      holds = answer.size;
      if (holds <= head.size) continue;
      await ledger.sync();
      return { kind: holds > ledger.size ? "rollback" : "overtaken", holds, trusts };
    }
    // An earlier version of the protocol answers 409, and not 422, to another root at the same size.
    if (old === 0 || (answer.kind === "other_size" && old < head.size)) {
      return { kind: "failed", why: "its answer does not fit the protocol", holds, trusts };
    }
    if (await offer.proofHolds(old)) return { kind: "fork", holds, trusts };
    return { kind: "failed", why: "this node's kept hashes are damaged; run: txco ledger rebuild", holds, trusts };
  }
  return { kind: "failed", why: `it named another size ${requestsMax} times in a row`, holds, trusts };
}
