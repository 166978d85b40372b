import { hash } from "node:crypto";
import { provesConsistency } from "../audit/proof/merkle-proofs.js";
import { type Checkpoint, openNote, parseCheckpoint, type VerifierKey } from "../keys/checkpoint.js";
import { restoreMarkOf } from "../keys/origin.js";
import { MerkleTree } from "../ledger/merkle.js";
import { cosign } from "../notes/cosignature.js";
import { formatSignature, type Note, parseNote, signaturesBy } from "../notes/signed-note.js";
import type { WitnessMemory } from "./memory.js";

/** The body of `add-checkpoint`, in C2SP tlog-witness. */
interface Submission {
  readonly old: number;
  /** In hex. */
  readonly proof: readonly string[];
  readonly signed: string;
  readonly note: Note;
  readonly checkpoint: Checkpoint;
}

export type Refusal = "malformed" | "unknown_origin" | "untrusted" | "retired_origin" | "inconsistent";

export type Verdict =
  | { readonly kind: "cosigned"; readonly line: string }
  | { readonly kind: "other_size"; readonly size: number }
  /** `evidence` is a checkpoint that the log really signed, and that this witness could not fit to what it holds. */
  | { readonly kind: Refusal; readonly why: string; readonly evidence?: string };

const submissionShape = /^old (0|[1-9]\d{0,14})\n((?:[A-Za-z0-9+/]{43}=\n){0,63})\n(.+)$/s;

function parseSubmission(body: string): Submission | undefined {
  const [, old, hashes = "", signed = ""] = submissionShape.exec(body) ?? [];
  const note = parseNote(signed);
  const checkpoint = note && parseCheckpoint(note.text);
  if (note === undefined || checkpoint === undefined) return undefined;
  const proof = (hashes.match(/.+/g) ?? []).map((line) => Buffer.from(line, "base64").toString("hex"));
  return { old: Number(old), proof, signed, note, checkpoint };
}

function extendsLatest({ proof, checkpoint }: Submission, latest: Checkpoint | undefined): boolean {
  if (latest !== undefined && latest.size > 0) return provesConsistency(latest, proof, checkpoint);
  return proof.length === 0 && (checkpoint.size > 0 || checkpoint.root === new MerkleTree().root());
}

/**
 * Cosigns each checkpoint that extends the last one of its origin. It trusts only the keys that it is given, and
 * follows no rotation or restore by itself, since whoever holds a ledger's keys could make one up.
 */
export class Witness {
  readonly #memory: WitnessMemory;
  readonly #keysByOrigin = new Map<string, VerifierKey[]>();
  readonly #originsByHash = new Map<string, string>();

  constructor(memory: WitnessMemory, logs: readonly VerifierKey[]) {
    this.#memory = memory;
    for (const key of logs) {
      this.#keysByOrigin.set(key.origin, [...(this.#keysByOrigin.get(key.origin) ?? []), key]);
      this.#originsByHash.set(hash("sha256", key.origin), key.origin);
    }
  }

  /** The newest cosigned checkpoint of the origin with this SHA-256. */
  latest(originHash: string): string | undefined {
    const origin = this.#originsByHash.get(originHash);
    return origin === undefined ? undefined : this.#memory.latest(origin)?.note;
  }

  addCheckpoint(body: string, now: number): Verdict {
    const submission = parseSubmission(body);
    if (submission === undefined) {
      const why = "the body must be `old SIZE`, at most 63 lines of proof, an empty line and a signed checkpoint";
      return { kind: "malformed", why };
    }
    const { old, signed, note, checkpoint } = submission;
    const keys = this.#keysByOrigin.get(checkpoint.origin);
    if (keys === undefined) return { kind: "unknown_origin", why: "this witness was given no key for that origin" };
    const signers = keys.filter((key) => signaturesBy(note, key).length > 0);
    if (signers.length === 0 || signers.some((key) => openNote(signed, key) === undefined)) {
      return { kind: "untrusted", why: "no key that this witness was given signed that checkpoint" };
    }
    if (old > checkpoint.size) return { kind: "malformed", why: "the old size is above the checkpoint's" };
    // Lines that nobody checked are not kept, or a stranger could have them served.
    const lines = new Set(signers.flatMap((key) => signaturesBy(note, key)).map(formatSignature));
    return this.#memory.atomically(() => this.#advance(submission, `${note.text}\n${[...lines].join("")}`, now));
  }

  #advance(submission: Submission, verified: string, now: number): Verdict {
    const memory = this.#memory;
    const { origin } = submission.checkpoint;
    const latest = memory.latest(origin);
    const newest = memory.newestOrigin(origin) ?? origin;
    // Otherwise both sides of a restore could go on, each with cosignatures.
    if (newest !== origin && (latest !== undefined || restoreMarkOf(origin) === undefined)) {
      return { kind: "retired_origin", why: `a restore replaced that origin with ${newest}`, evidence: verified };
    }
    const size = latest?.size ?? 0;
    if (submission.old !== size) return { kind: "other_size", size };
    if (!extendsLatest(submission, latest)) {
      return {
        kind: "inconsistent",
        why: `the checkpoint is not shown to extend the one of size ${size}`,
        evidence: verified,
      };
    }
    const line = cosign(memory.name, memory.privateKey, submission.note.text, Math.floor(now / 1000));
    memory.remember({ ...submission.checkpoint, note: verified + line });
    return { kind: "cosigned", line };
  }
}
