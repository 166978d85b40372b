import { createHash, generateKeyPairSync } from "node:crypto";
import { inspect } from "node:util";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Masker } from "../../src/masking/index.js";

const masking = (...values) => new Masker(values.map((value) => Buffer.from(value)));
const base64 = (text) => Buffer.from(text).toString("base64");
const noise = (seed, length) => createHash("shake256", { outputLength: length }).update(String(seed)).digest();

function streamed(masker, chunks) {
  const stream = masker.stream();
  return Buffer.concat([...chunks.map((chunk) => stream.write(Buffer.from(chunk))), stream.end()]).toString("latin1");
}

describe("masking across writes", () => {
  test("a secret split at each offset is masked", () => {
    const secret = "s3cr3t-t0ken";
    for (let at = 0; at <= secret.length; at++) {
      expect(streamed(masking(secret), [`<${secret.slice(0, at)}`, `${secret.slice(at)}>`])).toBe("<[REDACTED]>");
    }
  });

  test("a prefix left unfinished at exit is printed", () => {
    const stream = masking("s3cr3t-t0ken").stream();
    expect(String(stream.write(Buffer.from("so s3cr")))).toBe("so ");
    expect(String(stream.end())).toBe("s3cr");
  });

  test("a value added later applies to a stream that is open, and to what it holds back", () => {
    const masker = masking("abcdefgh");
    const stream = masker.stream();
    expect(String(stream.write(Buffer.from("1 abc")))).toBe("1 ");
    masker.add(Buffer.from("bcx"));
    expect(String(stream.write(Buffer.from("x abcdefgh.")))).toBe("a[REDACTED] [REDACTED].");
  });

  test("a caller may reuse its buffer after a write", () => {
    const stream = masking("abcdef").stream();
    const chunk = Buffer.from("abc");
    stream.write(chunk);
    chunk.fill("x");
    expect(String(stream.end())).toBe("abc");
  });
});

describe("encoded values", () => {
  const secret = 'p@ss w/ord+"é<\\>?~!';

  test.each([
    ["base64", base64(secret)],
    ["base64 with a newline", base64(`${secret}\n`)],
    ["base64url", Buffer.from(secret).toString("base64url")],
    ["a URL component", encodeURIComponent(secret)],
    ["a form field", "p%40ss+w%2Ford%2B%22%C3%A9%3C%5C%3E%3F~%21"],
    ["lowercase escapes", "p%40ss%20w%2ford%2b%22%c3%a9%3c%5c%3e%3f~%21"],
    ["JSON", JSON.stringify(secret).slice(1, -1)],
    ["Python's JSON", 'p@ss w/ord+\\"\\u00e9<\\\\>?~!'],
    ["Go's JSON", 'p@ss w/ord+\\"é\\u003c\\\\\\u003e?~!'],
    ["PHP's JSON", 'p@ss w\\/ord+\\"\\u00e9<\\\\>?~!'],
  ])("as %s", (_, encoded) => {
    expect(masking(secret).maskText(`(${encoded})`)).toBe("([REDACTED])");
  });

  test.each(["ab:", "abc:", "user:"])("in base64 after %s", (user) => {
    const kept = base64(user + secret).slice(0, Math.ceil((user.length * 4) / 3));
    expect(masking(secret).maskText(`Basic ${base64(user + secret)}`)).toBe(`Basic ${kept}[REDACTED]`);
  });

  test("in base64 that is wrapped, wherever the breaks fall", () => {
    const long = noise("long", 70).toString("hex");
    for (const [width, lineBreak] of [
      [76, "\n"],
      [64, "\r\n"],
      [60, "\n    "],
    ]) {
      for (let before = 0; before < 70; before++) {
        const encoded = base64(`${"u".repeat(before)}${long}`);
        const wrapped = encoded.match(new RegExp(`.{1,${width}}`, "g")).join(lineBreak);
        const shown = streamed(masking(long), [...wrapped]).replace(/\s/g, "");
        expect(shown).toBe(`${encoded.slice(0, Math.ceil((before * 4) / 3))}[REDACTED]`);
      }
    }
  });

  test("a value's final newline need not be printed or encoded", () => {
    const masked = masking("s3cr3t-t0ken\n").maskText(`s3cr3t-t0ken ${base64("s3cr3t-t0ken")}`);
    expect(masked).toBe("[REDACTED] [REDACTED]");
  });

  test("derived forms apply to values of 8 bytes or more", () => {
    expect(masking("1234567").maskText(base64("1234567"))).toBe(base64("1234567"));
    expect(masking("12345678").maskText(base64("12345678"))).toBe("[REDACTED]");
  });

  test("a value that is not UTF-8 is masked raw and as decoded text, and other such bytes pass", () => {
    const value = Buffer.from("key-\xff\xfe-of-bytes", "latin1");
    expect(streamed(masking(value), [[0x80], value, [0xc3]])).toBe("\x80[REDACTED]\xc3");
    expect(masking(value).maskText(value.toString())).toBe("[REDACTED]");
  });
});

describe("multi-line values", () => {
  const pem = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "pkcs8", format: "pem" });
  const shortTail = `-----BEGIN KEY-----\n${base64(noise("pem", 49)).replace(/.{64}/, "$&\n")}\n-----END KEY-----\n`;

  test.each([
    ["with LF", (key) => key],
    ["with CRLF", (key) => key.replaceAll("\n", "\r\n")],
    ["indented", (key) => key.replace(/^/gm, "    ")],
    ["on one line", (key) => key.replaceAll("\n", " ")],
    ["in a JSON string", (key) => JSON.stringify(key).slice(1, -1)],
  ])("no line of a PEM key survives %s", (_, print) => {
    for (const key of [pem, shortTail]) {
      expect(masking(key).maskText(print(key))).toMatch(/^\s*(\[REDACTED]\s*)+$/);
    }
  });

  test("a key stored with CRLF is masked when printed with LF", () => {
    expect(masking(pem.replaceAll("\n", "\r\n")).maskText(pem)).toMatch(/^(\[REDACTED]\n)+$/);
  });

  test("a JSON secret's body is masked, and unrelated braces are not", () => {
    const masker = masking('{\n  "key": "hunter2",\n  "a": 1\n}\n');
    expect(masker.maskText('{\n\t"key": "hunter2",\n\t"a": 1\n}\n')).toBe("{\n\t[REDACTED]\n\t[REDACTED]\n}\n");
    expect(masker.maskText('{\n  "other": []\n}\n')).toBe('{\n  "other": []\n}\n');
  });
});

test("overlap: no part is left of two secrets that run together", () => {
  expect(masking("first-shared", "shared-second").maskText("<first-shared-second>")).toBe("<[REDACTED]>");
  expect(masking("inner", "the-inner-one").maskText("the-inner-one the-inner-two")).toBe(
    "[REDACTED] the-[REDACTED]-two",
  );
});

test("short values: one byte is masked, and an empty value masks nothing", () => {
  expect(masking("1", "").maskText("v1.21")).toBe("v[REDACTED].2[REDACTED]");
});

test.each(["Password: ", "waiting\n", "Go on? [y/N] "])("prompts: %j is shown at once", (prompt) => {
  expect(String(masking("ghp_0123456789abcdef").stream().write(Buffer.from(prompt)))).toBe(prompt);
});

test("a masker shows no value when it is inspected or serialized", () => {
  const masker = masking("s3cr3t-t0ken");
  expect([inspect(masker), inspect(masker.stream()), JSON.stringify(masker)]).toEqual([
    "Masker {}",
    "MaskingStream {}",
    "{}",
  ]);
});

describe("large inputs", () => {
  test("128 values of 64 KiB are all masked", () => {
    const values = Array.from({ length: 128 }, (_, index) => noise(index, 48 * 1024).toString("base64"));
    expect(masking(...values).maskText(values.join(" "))).toBe(values.map(() => "[REDACTED]").join(" "));
  });

  test("self-similar values are masked, in large writes and in single bytes", () => {
    const run = "a".repeat(64 * 1024 - 1);
    expect(masking(`${run}a`, "aa").maskText(run.repeat(32))).toBe("[REDACTED]");
    expect(streamed(masking(`${run}b`), [...`${run}${run}b`])).toBe(`${run}[REDACTED]`);
  });
});

describe("properties", () => {
  const word = (minLength, maxLength) => fc.string({ unit: fc.constantFrom("a", "b", "c"), minLength, maxLength });
  // Values under 8 bytes have no derived forms, so the model needs none.
  const values = fc.array(word(1, 7), { maxLength: 5 });
  const chunks = fc.array(word(0, 9), { maxLength: 8 });

  function model(secrets, text) {
    let shown = "";
    let maskedUntil = 0;
    for (let at = 0; at < text.length; at++) {
      const length = Math.max(0, ...secrets.filter((secret) => text.startsWith(secret, at)).map((s) => s.length));
      if (at >= maskedUntil) shown += length > 0 ? "[REDACTED]" : text[at];
      maskedUntil = Math.max(maskedUntil, at + length);
    }
    return shown;
  }

  test("any split of any output gives what a plain search gives", () => {
    const agrees = (secrets, parts) => {
      expect(streamed(masking(...secrets), parts)).toBe(model(secrets, parts.join("")));
    };
    fc.assert(fc.property(values, chunks, agrees), { seed: 1, numRuns: 2000 });
  });

  test("nothing is held back once no value could be under way", () => {
    const showsAll = (secrets, text) => {
      expect(
        String(
          masking(...secrets)
            .stream()
            .write(Buffer.from(`${text}.`)),
        ),
      ).toBe(model(secrets, `${text}.`));
    };
    fc.assert(fc.property(values, word(0, 30), showsAll), { seed: 2, numRuns: 500 });
  });

  test("any bytes leave at most their edge characters in any base64 that holds them", () => {
    const bytes = (minLength) => fc.uint8Array({ minLength, maxLength: 40 }).map((array) => Buffer.from(array));
    const hidden = (before, value, after) => {
      const shown = masking(value).maskText(Buffer.concat([before, value, after]).toString("base64"));
      const outside = Math.ceil((before.length * 4) / 3) + Math.ceil((after.length * 4) / 3) + 3;
      expect(shown.replaceAll("[REDACTED]", "").length).toBeLessThanOrEqual(outside);
    };
    fc.assert(fc.property(bytes(0), bytes(8), bytes(0), hidden), { seed: 3, numRuns: 300 });
  });
});
