import { expect, test } from "vitest";
import { openCheckpoint, openNote, parseVerifierKey, signNote, verifierKeyOf } from "../../src/keys/checkpoint.js";
import { generateKeySet } from "../../src/keys/key-set.js";
import { start } from "../support/processes.js";

const keys = generateKeySet("ldg_one", "k1");
const key = parseVerifierKey(verifierKeyOf("txco-ledger/acme/ldg_one", keys));
const signed = (text) => signNote("txco-ledger/acme/ldg_one", keys, text);
const note = signed("text\n");
const line = (name, bytes = Buffer.alloc(68)) => `— ${name} ${bytes.toString("base64")}\n`;

test.each([
  ["no newline at its end", note.slice(0, -1)],
  ["a line that is no signature", `${note}approved by the auditor\n`],
  ["an empty line after its signatures", `${note}\n`],
  ["a word between the name and the signature", note.replace(`${key.origin} `, `${key.origin} also `)],
  ["a stray character in its base64", note.replace(/.{8}\n$/, "*$&")],
  ["base64 with no padding", note.replace(/=\n$/, "\n")],
  ["a CR after its signature", note.replace(/\n$/, "\r\n")],
  ["a plus in a key's name", note + line("a+b")],
  ["a Unicode space in a key's name", note + line("a\u0085b")],
  ["a signature that is only a key id", note + line("witness", Buffer.alloc(4))],
  ["a second signature by the same key that fails", note + line(key.origin, Buffer.concat([key.id, Buffer.alloc(64)]))],
  ["a control character in its text", signed("a\tb\n")],
  ["text that is not Unicode", signed("\ud800\n")],
  ["over 100 signatures", note + line("witness").repeat(100)],
])("a note with %s does not open", (_fault, malformed) => {
  expect(openNote(malformed, key)).toBeUndefined();
});

test("a note may have empty lines, and signatures by unknown keys of any size, even under its own key's name", () => {
  const text = "one\n\n— two é\n";
  const others = line(key.origin) + line("witness", Buffer.alloc(5000)).repeat(16);
  expect(openNote(signed(text) + others, key)).toBe(text);
});

test("a checkpoint may have extension lines, but no empty one", () => {
  const head = `${key.origin}\n7\n${Buffer.alloc(32).toString("base64")}\n`;
  expect(openCheckpoint(signed(`${head}extension\n`), key)).toMatchObject({ size: 7 });
  expect(openCheckpoint(signed(`${head}\nextension\n`), key)).toBeUndefined();
});

test("a new key set can be used at once, whenever garbage is collected", async () => {
  const script = `import { generateKeySet } from ${JSON.stringify(new URL("../../dist/keys/key-set.js", import.meta.url))};
    for (let set = 0; set < 500; set++) {
      const { token } = generateKeySet("ldg_one", "k1");
      for (let use = 0; use < 100; use++) token.export({ format: "jwk" });
    }`;
  const { ended } = start(process.execPath, ["--max-semi-space-size=1", "--input-type=module", "-e", script]);
  expect(await ended).toMatchObject({ code: 0 });
});
