import { createReadStream } from "node:fs";
import { join } from "node:path";
import { type LedgerEvent, parseEvent } from "../../events/index.js";
import { type Checkpoint, openCheckpoint } from "../../keys/checkpoint.js";
import { leafHash, MerkleTree } from "../../ledger/merkle.js";
import { keyChangeIn, type Restore, restoreOf } from "../../projections/proof.js";
import { ProofFailure } from "./failure.js";
import { readKeptFile, unreadable } from "./kept-file.js";
import { firstUnlistedLine } from "./leaves.js";
import { eventLines } from "./lines.js";
import { departure, type Rotations, requireCheckpoint, requireKept, requireKey, signerOf } from "./signed-head.js";

export const exportFiles = { events: "events.jsonl", checkpoint: "checkpoint", key: "key", leaves: "leaves" } as const;

/** An export whose checkpoint's signature holds. Its events have not been read yet. */
export interface Export {
  readonly folder: string;
  readonly key: string;
  readonly head: Checkpoint;
  /** The checkpoint as it was signed, with any cosignatures. */
  readonly note: string;
}

/** With no `key`, this trusts the one in the folder. A key from before a rotation leads to the one that signed. */
export async function openExport(folder: string, key?: string): Promise<Export> {
  const file = join(folder, exportFiles.checkpoint);
  const note = await readKeptFile(file);
  let signer = key ?? (await readKeptFile(join(folder, exportFiles.key))).trim();
  if (key !== undefined && !signs(key, note)) signer = signerOf({ key, ...(await keyEvents(folder)) }, key);
  return { folder, key: signer, note, head: requireCheckpoint(note, [signer], file) };
}

/** Checks the signature of a checkpoint that was kept of the export's ledger. */
export async function openKept({ folder, key }: Export, note: string): Promise<Checkpoint> {
  const { firstKey = key, rotations = [] } = signs(key, note) ? {} : await keyEvents(folder);
  return requireKept(note, key, firstKey, rotations);
}

function signs(key: string, note: string): boolean {
  return openCheckpoint(note, requireKey(key, "the export's key")) !== undefined;
}

/** An extra pass over the events, which only a change of keys calls for. */
async function keyEvents(folder: string): Promise<{ firstKey?: string; rotations: Rotations }> {
  const rotations: Rotations = [];
  let firstKey: string | undefined;
  for await (const lines of linesOf(join(folder, exportFiles.events))) {
    for (const event of lines.filter((line) => line.includes('"checkpoint_key":')).map(eventIfAny)) {
      if (event?.type === "LedgerCreated") firstKey ??= event.data.checkpoint_key;
      const change = event && keyChangeIn(event);
      if (change !== undefined) rotations.push(change);
    }
  }
  return { firstKey, rotations };
}

export function restoresIn(lines: readonly string[]): Restore[] {
  const events = lines.filter((line) => line.includes('"LedgerRestored"')).map(eventIfAny);
  return events.flatMap((event) => (event?.type === "LedgerRestored" ? restoreOf(event) : []));
}

export function eventIfAny(line: string): LedgerEvent | undefined {
  try {
    return parseEvent(line);
  } catch {
    return undefined;
  }
}

/**
 * The export's lines, in batches. They are proven only once the last batch has been taken with no ProofFailure.
 * The history must also pass through each of the `kept` checkpoints.
 */
export async function* exportedLines(source: Export, kept: readonly Checkpoint[] = []): AsyncGenerator<string[]> {
  const { folder, head } = source;
  const file = join(folder, exportFiles.events);
  const tree = new MerkleTree();
  const rootsAt = new Map<number, string | undefined>(kept.map(({ size }) => [size, undefined]));
  try {
    for await (const lines of linesOf(file)) {
      for (const line of lines) {
        assertInPlace(line, tree.size, head.size);
        tree.append(leafHash(line));
        if (rootsAt.has(tree.size)) rootsAt.set(tree.size, tree.root());
      }
      yield lines;
    }
    if (tree.size < head.size) {
      throw new ProofFailure(`the file ends here, but its checkpoint covers ${head.size} events`, tree.size);
    }
    if (tree.root() !== head.root) throw new ProofFailure(unplaced(head));
  } catch (error) {
    if (!(error instanceof ProofFailure)) throw error;
    throw await firstFailure(source, error);
  }
  const departed = kept.find(({ size, root }) => rootsAt.get(size) !== root);
  if (departed !== undefined) throw departure(departed, head);
}

async function* linesOf(file: string): AsyncGenerator<string[]> {
  try {
    yield* eventLines(createReadStream(file));
  } catch (error) {
    throw error instanceof ProofFailure ? error : unreadable(file, error);
  }
}

function assertInPlace(line: string, position: number, size: number): void {
  const problem = problemOf(line, position, size);
  if (problem !== undefined) throw new ProofFailure(problem, position);
}

/** The envelope comes before the data, and no text inside a JSON string can look like a field. */
function problemOf(line: string, position: number, size: number): string | undefined {
  const asWritten = "the proof covers exact bytes, so get the file again as it was written";
  if (line.endsWith("\r")) return `the file's line endings were changed to CRLF; ${asWritten}`;
  if (line.startsWith("\ufeff")) return `a byte order mark was added; ${asWritten}`;
  if (line === "") return `an empty line was added; ${asWritten}`;
  if (position >= size) return `the checkpoint covers only ${size} events, so this one was added`;
  const claimed = /"position": ?(\d{1,16})/.exec(line)?.[1];
  if (claimed === undefined) return "the line is not an event";
  if (Number(claimed) === position) return undefined;
  return `the event here is that of position ${claimed}, so one was deleted, added or moved`;
}

function unplaced({ size }: Checkpoint): string {
  return (
    `positions 0 to ${size - 1} do not have the checkpoint's root, so an event was edited or forged; ` +
    `the export's own ${exportFiles.leaves} file would name it, or compare ${exportFiles.events} with a new export`
  );
}

/** An edit that keeps its place shows only in the root, so one may lie before what was noticed. */
async function firstFailure({ folder, head }: Export, noticed: ProofFailure): Promise<ProofFailure> {
  const lines = linesOf(join(folder, exportFiles.events));
  const edited = await firstUnlistedLine(lines, join(folder, exportFiles.leaves), head).catch(() => undefined);
  const isEarlier = edited !== undefined && edited < (noticed.position ?? head.size);
  return isEarlier ? new ProofFailure("the event was edited or forged", edited) : noticed;
}
