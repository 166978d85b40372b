import { isUtf8 } from "node:buffer";
import { commitBytesMax } from "../../ledger/batch.js";
import { ProofFailure } from "./failure.js";

const newline = 0x0a;

/** The lines of an events file in batches, each exactly its bytes without the newline. */
export async function* eventLines(chunks: AsyncIterable<Buffer>): AsyncGenerator<string[]> {
  let rest: Buffer = Buffer.alloc(0);
  let count = 0;
  for await (const chunk of chunks) {
    const bytes = Buffer.concat([rest, chunk]);
    const end = bytes.lastIndexOf(newline);
    rest = bytes.subarray(end + 1);
    if (end >= 0) {
      const lines = decode(bytes.subarray(0, end), count);
      count += lines.length;
      yield lines;
    }
    if (rest.length > commitBytesMax) throw new ProofFailure("the line is longer than any event can be", count);
  }
  if (rest.length > 0) yield decode(rest, count);
}

/** Decoding is lossy for bytes that are not UTF-8, so two different files could otherwise hash alike. */
function decode(bytes: Buffer, first: number): string[] {
  if (isUtf8(bytes)) return bytes.toString().split("\n");
  const index = bytes
    .toString("latin1")
    .split("\n")
    .findIndex((line) => !isUtf8(Buffer.from(line, "latin1")));
  throw new ProofFailure("the line is not UTF-8, so it was damaged or saved in another encoding", first + index);
}
