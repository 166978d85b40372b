import { isEscapable, Trie } from "./trie.js";

const letterEscapes: Record<string, string> = {
  "\x07": "a",
  "\b": "b",
  "\t": "t",
  "\n": "n",
  "\v": "v",
  "\f": "f",
  "\r": "r",
  "\x1b": "e",
};

/** HTML's named entities, a form's `+`, and how shells, SQL, CSV and templates put a character inside its own quotes. */
const ownSpellings: Record<string, string[]> = {
  "&": ["&amp;"],
  "<": ["&lt;"],
  ">": ["&gt;"],
  '"': ["&quot;", '""'],
  "'": ["&apos;", "''", `'\\''`, `'\\'`, `'"'"'`, `'"'"`],
  " ": ["+"],
  $: ["$$"],
  "%": ["%%"],
};

/** The ways to spell each character that the values hold. Letters in an escape match in either case. */
export class Escapes {
  readonly trie = new Trie();
  private readonly meanings = new Map<number, Buffer[]>();
  private readonly ofByte = new Map<number, string[]>();
  private readonly ofCharacter = new Map<string, string[]>();

  learn(text: Buffer): void {
    for (const byte of text) {
      if (isEscapable(byte) && !this.ofByte.has(byte))
        this.ofByte.set(byte, this.add(Buffer.of(byte), byteSpellings(byte)));
    }
    for (const character of new Set(text.toString().replace(/[A-Za-z0-9]+/g, ""))) {
      if (this.ofCharacter.has(character)) continue;
      this.ofCharacter.set(character, this.add(Buffer.from(character), characterSpellings(character)));
    }
  }

  /** Every way that the first `length` bytes of `form` can be printed, cut to that length, in Latin-1. */
  printedStarts(form: Buffer, length: number): string[] {
    const [byte] = form;
    if (byte === undefined || length <= 0) return [""];
    const [character = ""] = form.toString("utf8", 0, 4);
    const followed = (heads: string[], sourceBytes: number): string[] =>
      heads.flatMap((head) =>
        this.printedStarts(form.subarray(sourceBytes), length - head.length).map(
          (rest) => head.slice(0, length) + rest,
        ),
      );
    return [
      ...followed([String.fromCharCode(byte), ...(this.ofByte.get(byte) ?? [])], 1),
      ...followed(this.ofCharacter.get(character) ?? [], Buffer.byteLength(character)),
    ];
  }

  step(node: number, byte: number): number {
    return this.trie.child(node, byte >= 0x41 && byte <= 0x5a ? byte + 0x20 : byte);
  }

  /** What the spelling that ends at `node` stands for. `\xe9` is a byte to one program and `é` to another. */
  meaningsAt(node: number): Buffer[] {
    return this.meanings.get(node) ?? [];
  }

  private add(meaning: Buffer, once: string[]): string[] {
    const spellings = [...new Set([...once, ...once.map(escapedAgain)])];
    for (const spelling of spellings) {
      const node = this.trie.add(Buffer.from(spelling));
      this.meanings.set(node, [...this.meaningsAt(node), meaning]);
    }
    return spellings;
  }
}

function byteSpellings(byte: number): string[] {
  return [`%${digits(byte, 16, 2)}`, `\\x${digits(byte, 16, 2)}`, `\\${digits(byte, 8, 3)}`];
}

function characterSpellings(character: string): string[] {
  const point = character.codePointAt(0) ?? 0;
  const hex = point.toString(16);
  const utf16 = character.split("").map((unit) => `\\u${digits(unit.charCodeAt(0), 16, 4)}`);
  const spellings = [utf16.join(""), `\\u{${hex}}`, `\\x{${hex}}`, ...(ownSpellings[character] ?? [])];
  spellings.push(`&#${point};`, `&#${digits(point, 10, 3)};`, `&#x${hex};`, `&#x${digits(point, 16, 2)};`);
  if (point < 0x80) spellings.push(`\\${letterEscapes[character] ?? character}`);
  else if (point <= 0xff) spellings.push(`\\x${hex}`);
  else if (point > 0xffff) spellings.push(`\\u${digits(point, 16, 8)}`);
  return spellings;
}

/** JSON inside JSON, a URL inside a URL, or HTML inside HTML. */
function escapedAgain(spelling: string): string {
  if (spelling.startsWith("%")) return spelling.replaceAll("%", "%25");
  if (spelling.startsWith("&")) return spelling.replace("&", "&amp;");
  return spelling.replace(/[\\"]/g, "\\$&");
}

function digits(value: number, base: number, width: number): string {
  return value.toString(base).padStart(width, "0");
}
