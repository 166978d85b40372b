import { createReadStream } from "node:fs";
import type { Readable } from "node:stream";
import { secretBytesMax } from "../../events/secrets.js";
import { CliError } from "./errors.js";
import { promptHidden } from "./hidden-prompt.js";

/** Room for the line ending that a value of one line loses. */
const lineEndingBytes = "\r\n".length;

/** Reads a secret from `file`, every byte kept, or else from stdin: a prompt with no echo, or a pipe. */
export async function readSecretValue(options: { file?: string; prompt: string; bytesMax?: number }): Promise<Buffer> {
  const { file, prompt, bytesMax = secretBytesMax } = options;
  const inputBytesMax = bytesMax + lineEndingBytes;
  const value = file === undefined ? await fromStdin(prompt, inputBytesMax) : await fromFile(file, inputBytesMax);
  if (value.length === 0) {
    throw new CliError("invalid_arg", "the value is empty; type it at the prompt, pipe it in, or name it with --file");
  }
  if (value.length > bytesMax) {
    throw new CliError("invalid_arg", `the value is over the limit of ${bytesMax} bytes; check where it came from`);
  }
  return value;
}

async function fromStdin(prompt: string, inputBytesMax: number): Promise<Buffer> {
  const bytes = process.stdin.isTTY
    ? await promptHidden(prompt, inputBytesMax)
    : await readBounded(process.stdin, inputBytesMax);
  const isOneLine = bytes.length > 0 && bytes.indexOf("\n") === bytes.length - 1;
  if (!isOneLine) return bytes;
  return bytes.subarray(0, bytes.at(-2) === 0x0d ? -2 : -1);
}

async function fromFile(file: string, inputBytesMax: number): Promise<Buffer> {
  try {
    return await readBounded(file === "-" ? process.stdin : createReadStream(file), inputBytesMax);
  } catch (error) {
    // The path is left out, since it may be the secret itself, given in the wrong place.
    const { code } = error as NodeJS.ErrnoException;
    throw new CliError("invalid_arg", `the file given with --file cannot be read (${code}); check its path`);
  }
}

/** Stops reading once the limit is passed, so an endless source is refused at once. */
async function readBounded(stream: Readable, inputBytesMax: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > inputBytesMax) break;
  }
  return Buffer.concat(chunks);
}
