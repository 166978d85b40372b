import { secretFields } from "./fields.js";
import { Patterns } from "./patterns.js";
import { MaskingStream } from "./stream.js";

/** Replaces secret values, and their common encodings, with `[REDACTED]`. */
export class Masker {
  // These are `#` fields so that inspecting or serializing a masker shows no value.
  readonly #patterns = new Patterns();
  readonly #known = new Set<string>();
  /** Working out a value's forms takes milliseconds, which a program's start need not wait for. */
  readonly #unprepared: string[] = [];

  constructor(values: Iterable<Buffer> = []) {
    for (const value of values) this.add(value);
  }

  /** Applies from the next write on, in streams that are already open too. */
  add(value: Buffer): void {
    const key = value.toString("latin1");
    if (key === "" || this.#known.has(key)) return;
    this.#known.add(key);
    this.#unprepared.push(key);
  }

  readonly #prepare = (): void => {
    for (const key of this.#unprepared) {
      const value = Buffer.from(key, "latin1");
      for (const secret of [value, ...secretFields(value)]) this.#patterns.add(secret);
    }
    this.#unprepared.length = 0;
  };

  stream(): MaskingStream {
    return new MaskingStream(this.#patterns, this.#prepare);
  }

  mask(bytes: Buffer): Buffer {
    const stream = this.stream();
    return Buffer.concat([stream.write(bytes), stream.end()]);
  }

  maskText(text: string): string {
    return this.mask(Buffer.from(text)).toString();
  }
}
