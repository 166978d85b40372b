import { createReadStream } from "node:fs";
import { secretBytesMax } from "../../events/secrets.js";
import { CliError } from "./errors.js";
import { promptHidden } from "./hidden-prompt.js";

const byteOrderMark = Buffer.from("\ufeff");
/** Room for the byte order mark and the line ending that a value of one line loses. */
const droppedBytesMax = byteOrderMark.length + "\r\n".length;

/** Reads a secret from `file`, every byte kept, or else from stdin: a prompt with no echo, or a pipe. */
export async function readSecretValue(options: { file?: string; prompt: string; bytesMax?: number }): Promise<Buffer> {
  const { file, prompt, bytesMax = secretBytesMax } = options;
  const inputBytesMax = bytesMax + droppedBytesMax;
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
  const bytes = process.stdin.isTTY ? await promptHidden(prompt, inputBytesMax) : await readBounded("-", inputBytesMax);
  if (/^\xff\xfe.*\n\0$/s.test(bytes.toString("latin1"))) {
    throw new CliError("invalid_arg", "the value is UTF-16 text; save it as UTF-8, or keep every byte with --file -");
  }
  const lineEnd = bytes.indexOf("\n");
  if (lineEnd !== -1 && lineEnd < bytes.length - 1) return bytes;
  const line = lineEnd === -1 ? bytes : bytes.subarray(0, bytes.at(-2) === 0x0d ? -2 : -1);
  return line.indexOf(byteOrderMark) === 0 ? line.subarray(byteOrderMark.length) : line;
}

async function fromFile(file: string, inputBytesMax: number): Promise<Buffer> {
  try {
    return await readBounded(file, inputBytesMax);
  } catch (error) {
    // The path is left out, since it may be the secret itself, given in the wrong place.
    const { code } = error as NodeJS.ErrnoException;
    throw new CliError("invalid_arg", `the file given with --file cannot be read (${code}); check its path`);
  }
}

/** Reads a file, or stdin for `-`. It stops once the limit is passed, so an endless source is refused at once. */
export async function readBounded(file: string, bytesMax: number): Promise<Buffer> {
  const stream = file === "-" ? process.stdin : createReadStream(file);
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream as AsyncIterable<Buffer>) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > bytesMax) break;
  }
  return Buffer.concat(chunks);
}
