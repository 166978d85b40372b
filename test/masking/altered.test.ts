import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Masker } from "../../src/masking/index.js";

const masking = (...values) => new Masker(values.map((value) => Buffer.from(value)));
const hex = (text) => Buffer.from(text).toString("hex");
const red = (text) => `\x1b[01;31m\x1b[K${text}\x1b[m\x1b[K`;
// biome-ignore lint/suspicious/noControlCharactersInRegex: ESC is what starts a colour code.
const withoutColour = (text) => text.replace(/\x1b\[[\d;]*[mK]/g, "");

function inWritesOf(size, masker, text) {
  const bytes = Buffer.from(text);
  const stream = masker.stream();
  const parts = [];
  for (let at = 0; at < bytes.length; at += size) parts.push(stream.write(bytes.subarray(at, at + size)));
  return Buffer.concat([...parts, stream.end()]).toString();
}

/** Masks `text` in one write, and checks that a split at any offset gives the same. */
function shown(masker, text) {
  const whole = masker.maskText(text);
  const bytes = Buffer.from(text);
  for (let at = 0; at <= bytes.length; at++) {
    const stream = masker.stream();
    const parts = [stream.write(bytes.subarray(0, at)), stream.write(bytes.subarray(at)), stream.end()];
    expect(Buffer.concat(parts).toString(), `split at ${at}`).toBe(whole);
  }
  return whole;
}

describe("escaped punctuation", () => {
  test.each([
    ["bash -x", "fern'Gate-5582y", String.raw`fern'\''Gate-5582y`],
    ["Python's shlex", "fern'Gate-5582y", `fern'"'"'Gate-5582y`],
    ["SQL", "fern'Gate-5582y", "fern''Gate-5582y"],
    ["CSV", 'fern"Gate-5582y', 'fern""Gate-5582y'],
    ["printf %q", "fern Gate$(5582)y", String.raw`fern\ Gate\$\(5582\)y`],
    ["octal bytes", "fernéGate\t5582y", String.raw`fern\303\251Gate\t5582y`],
    ["Python's bytes", "fernéGate-5582y", String.raw`fern\xc3\xa9Gate-5582y`],
    ["Python's ascii()", "fernéGate🌿5582y", String.raw`fern\xe9Gate\U0001f33f5582y`],
    ["a surrogate pair", "fern🌿Gate-5582y", String.raw`fern\uD83C\udf3fGate-5582y`],
    ["HTML", "fern&Gate<5582>y", "fern&amp;Gate&lt;5582&gt;y"],
    ["HTML's numbers", `fern'Gate'55"82/é`, "fern&#039;Gate&#39;55&#34;82&#x2F;&#233;"],
    ["a URL that escapes only some", "fern&Gate<5582>y", "fern%26Gate<5582%3ey"],
    ["three kinds at once", "&fern<Gate 5582>", String.raw`%26fern&lt;Gate+5582\u003e`],
    ["JSON in JSON", 'fern"Gate\\5582\ny', String.raw`fern\\\"Gate\\\\5582\\ny`],
    ["a URL in a URL", "fern&Gate 5582y", "fern%2526Gate%25205582y"],
    ["a value that looks escaped itself", String.raw`a%26b&amp;c\nd<e`, String.raw`a%26b&amp;amp;c\\nd%3Ce`],
    ["base64 in a URL", "fern?Gate>>>5582y", encodeURIComponent(btoa("fern?Gate>>>5582y"))],
    ["a long run of backslashes", `a${"\\".repeat(100)}"b`, `a${"\\".repeat(200)}\\"b`],
  ])("%s", (_, value, printed) => {
    expect(shown(masking(value), `it was (${printed}) then`)).toBe("it was ([REDACTED]) then");
  });

  test("a stray backslash or percent sign before the value hides nothing", () => {
    const masker = masking("n41&Gate-5582y", "41n&Gate-5582y");
    expect(shown(masker, String.raw`C:\n41%26Gate-5582y 5%41n&amp;Gate-5582y`)).toBe("C:\\[REDACTED] 5%[REDACTED]");
  });

  test("other punctuation, or none, is another text", () => {
    const text = "fern%27Gate<5582>y fernGate5582y fern&lt;Gate<5582>y";
    expect(shown(masking("fern&Gate<5582>y"), text)).toBe(text);
  });

  test("escapes apply to values of 8 bytes or more", () => {
    expect(masking("a&b-123", "c&d-1234").maskText("a%26b-123 c%26d-1234")).toBe("a%26b-123 [REDACTED]");
  });

  test("a short value that starts as a longer one does gives the same output however it is split", () => {
    expect(shown(masking("&b-12", "&d-123456"), "it was (%26b-12) then")).toBe("it was ([REDACTED]) then");
  });

  test.each(['"fern-Gate"', "\\fern-Gate\\", "\nfern/Gate\n"])("a line of JSON that holds %j stays JSON", (value) => {
    expect(JSON.parse(masking(value).maskText(JSON.stringify({ value })))).toEqual({ value: "[REDACTED]" });
  });
});

describe("decorated output", () => {
  const value = "fern&Gate-5582y";

  test("colour codes inside a value come after its marker, so a colour still ends", () => {
    expect(shown(masking(value), `a ${red("b fern")}&Gate-5582y c`)).toBe(`a ${red("b [REDACTED]")} c`);
  });

  test.each([
    ["a short value", "4821", `48${red("2")}1`],
    ["an escape", value, `fern%${red("2")}6Gate-5582y`],
    ["base64", value, [...btoa(value)].map(red).join("")],
  ])("colour inside %s", (_, secret, printed) => {
    expect(withoutColour(shown(masking(secret), `it was (${printed})`))).toBe("it was ([REDACTED])");
  });

  test.each([
    ["plain", hex(value)],
    ["in capitals", hex(value).toUpperCase()],
    ["with spaces", hex(value).match(/../g).join(" ")],
    ["with colons", hex(value).toUpperCase().match(/../g).join(":")],
    ["as escapes", hex(value).match(/../g).join("\\x")],
  ])("hex, %s", (_, printed) => {
    expect(shown(masking(value), `it was (${printed})`)).toBe("it was ([REDACTED])");
  });

  test.each([
    ["xxd -p", (bytes) => bytes.join("").replace(/.{60}/g, "$&\n")],
    ["od", (bytes) => ` ${bytes.join(" ")}`.replace(/.{48}/g, "$&\n")],
    ["openssl", (bytes) => bytes.join(":").replace(/.{45}/g, "$&\n    ")],
  ])("hex that is wrapped as by %s, wherever the breaks fall", (_, print) => {
    const masker = masking(value);
    for (let before = 0; before < 32; before++) {
      const printed = print(hex(`${"\0".repeat(before)}${value}\0\0\0\0`).match(/../g));
      expect(shown(masker, printed).replace(/[\s:]/g, "")).toBe(`${"00".repeat(before)}[REDACTED]00000000`);
    }
  });
});

describe("structured values", () => {
  const printedAlone = (value, ...texts) => texts.map((text) => masking(value).maskText(text));

  test("JSON's long strings are masked, and its keys and short ordinary words stay", () => {
    const stay = ["private_key", "client_description", "service", "service_account", "us-east-1", "Production"];
    const go = ["mW27xQa90bbT4LLz", "hunter2pw", "correct horse battery", "swordfish", 'in"an&array'];
    const value = JSON.stringify({
      type: stay[2],
      client_description: stay.slice(3),
      private_key: go[0],
      nested: { a: go[1], b: go[2], db_password: go[3], list: [[go[4]]] },
    });
    expect(printedAlone(value, ...stay, ...go)).toEqual([...stay, ...go.map(() => "[REDACTED]")]);
  });

  test("a field has all the forms of a value", () => {
    const key = "-----BEGIN KEY-----\nmW27xQa90bbT4LLz\n-----END KEY-----\n";
    const value = `\ufeff${JSON.stringify({ config: JSON.stringify({ key }) })}\n`;
    expect(printedAlone(value, "mW27xQa90bbT4LLz", btoa(key), hex(key))).toEqual(Array(3).fill("[REDACTED]"));
  });

  test.each([
    ["a URL", "postgres://app:mW27%40xQa90@db.internal/orders", "mW27@xQa90"],
    ["a query", "https://db.internal/orders?token=mW27xQa90&page=1", "mW27xQa90"],
    ["a connection string", "Server=db.internal;Password=mW27xQa90;Database=orders", "mW27xQa90"],
    ["YAML", 'host: db.internal/x\napi_key: "mW27 xQa90"\n', "mW27 xQa90"],
  ])("the password in %s is masked, and the host stays", (_, value, password) => {
    expect(printedAlone(value, password, "db.internal")).toEqual(["[REDACTED]", "db.internal"]);
  });

  test("JSON of any depth is read", () => {
    const value = `${"[".repeat(30_000)}"mW27xQa90bbT4LLz"${"]".repeat(30_000)}`;
    expect(printedAlone(value, "mW27xQa90bbT4LLz")).toEqual(["[REDACTED]"]);
  });
});

describe("what is held back", () => {
  const masker = masking("fern&Gate<5582>y", "Password123", "dog'house%1");
  const shownAtOnce = (text) => String(masker.stream().write(Buffer.from(text)));

  test.each(["Password: ", "Done 65%", "C:\\", "x86_64\n", "Pick 1-64: ", `${red("Key:")} `, `${"-".repeat(80)}\n`])(
    "%j is shown at once",
    (text) => expect(shownAtOnce(text)).toBe(text),
  );

  test("an escape that is under way waits, and is printed if the program ends there", () => {
    const stream = masker.stream();
    expect([stream.write(Buffer.from("so fern&am")), stream.end()].map(String)).toEqual(["so ", "fern&am"]);
  });

  test.each([
    ["colour codes", `fern${"\x1b[K".repeat(100)}`],
    ["one colour code", `fern\x1b[${"1;".repeat(100)}`],
    ["line breaks", `${"0".repeat(60)}6665${"\n".repeat(200)}`],
  ])("endless %s are not", (_, text) => expect(shownAtOnce(text)).toBe(text));
});

test("output that is nothing but escapes passes, even when a value is the same", () => {
  for (const unit of ["\\", "%25", "&amp;", "''", "\x1b[m"]) {
    const output = unit.repeat(4000);
    expect(masking(`${unit.repeat(400)}end`).maskText(output) === output, unit).toBe(true);
  }
});

describe("properties", () => {
  const character = fc.constantFrom(..."an26mx\\%&;'\" <é🌿\n");
  const spellings = (text) => {
    const utf8 = hex(text);
    const all = [text, red(text)];
    if (/\w/.test(text)) return all;
    all.push(utf8.replace(/../g, "%$&"), utf8.toUpperCase().replace(/../g, "\\x$&"), `&#${text.codePointAt(0)};`);
    all.push(JSON.stringify(text).slice(1, -1), { "&": "&amp;", "'": "'\\''", '"': '""', " ": "+" }[text] ?? text);
    return all;
  };
  const printedCharacter = character.chain((text) => fc.tuple(fc.constant(text), fc.constantFrom(...spellings(text))));
  const printedValue = fc
    .array(printedCharacter, { minLength: 8, maxLength: 16 })
    .map((pairs) => [0, 1].map((side) => pairs.map((pair) => pair[side]).join("")));

  test("a value is masked whole in any mix of escapes and colours", () => {
    const masked = ([value, printed], padding) => {
      const pad = ".".repeat(padding);
      expect(withoutColour(masking(value).maskText(pad + printed + pad))).toBe(`${pad}[REDACTED]${pad}`);
    };
    fc.assert(fc.property(printedValue, fc.nat(12), masked), { seed: 1, numRuns: 500 });
  });

  // The prefilter has nothing to pass over in a write of one byte, so this also shows that it misses nothing.
  test("writes of any size give the same output", () => {
    const same = (values, cuts, size) => {
      const masker = masking(...values.map(([value]) => value));
      const text = cuts
        .map(([which, length]) => values[which % values.length][1].slice(0, length).toWellFormed())
        .join("");
      const whole = masker.maskText(text);
      expect([inWritesOf(1, masker, text), inWritesOf(size, masker, text)]).toEqual([whole, whole]);
    };
    const values = fc.array(printedValue, { minLength: 1, maxLength: 3 });
    const cuts = fc.array(fc.tuple(fc.nat(2), fc.oneof(fc.nat(12), fc.nat(200))), { maxLength: 12 });
    fc.assert(fc.property(values, cuts, fc.integer({ min: 2, max: 40 }), same), { seed: 2, numRuns: 300 });
  });
});
