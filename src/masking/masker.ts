import { Automaton } from "./automaton.js";
import { base64Forms, plainForms } from "./forms.js";
import { MaskingStream } from "./stream.js";

/** Replaces secret values, and their common encodings, with `[REDACTED]`. */
export class Masker {
  // These are `#` fields so that inspecting or serializing a masker shows no value.
  readonly #plain = new Automaton();
  readonly #base64 = new Automaton();
  readonly #known = new Set<string>();

  constructor(values: Iterable<Buffer> = []) {
    for (const value of values) this.add(value);
  }

  /** Applies from the next write on, in streams that are already open too. */
  add(value: Buffer): void {
    const key = value.toString("latin1");
    if (key === "" || this.#known.has(key)) return;
    this.#known.add(key);
    for (const form of plainForms(value)) this.#plain.add(form);
    for (const form of base64Forms(value)) this.#base64.add(form);
  }

  stream(): MaskingStream {
    return new MaskingStream(this.#plain, this.#base64);
  }

  mask(bytes: Buffer): Buffer {
    const stream = this.stream();
    return Buffer.concat([stream.write(bytes), stream.end()]);
  }

  maskText(text: string): string {
    return this.mask(Buffer.from(text)).toString();
  }
}
