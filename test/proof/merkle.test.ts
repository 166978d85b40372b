import { describe, expect, test } from "vitest";
import {
  consistencySpans,
  inclusionSpans,
  provesConsistency,
  provesInclusion,
} from "../../src/audit/proof/merkle-proofs.js";
import {
  openCheckpoint,
  openNote,
  parseVerifierKey,
  signCheckpoint,
  verifierKeyOf,
} from "../../src/keys/checkpoint.js";
import { generateKeySet } from "../../src/keys/key-set.js";
import { leafHash, MerkleTree } from "../../src/ledger/merkle.js";
import { auditPath, consistencyProof, readCheckpoint, rootOf } from "./reference.js";

const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const entries = upTo(600).map((index) => `événement ${index}`);
const headAt = (size) => ({ size, root: rootOf(entries.slice(0, size)) });
const rootsOf = (spans) => spans.map(({ start, end }) => rootOf(entries.slice(start, end)));
const wrong = "0".repeat(64);
/** Each proof that is one change away. */
const spoiled = (proof) => [
  ...proof.map((_, index) => proof.with(index, wrong)),
  ...proof.map((_, index) => proof.toSpliced(index, 1)),
  [...proof, wrong],
];

describe("the Merkle tree", () => {
  test("has the roots that Certificate Transparency publishes for its test leaves", () => {
    const published = {
      "": "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d",
      "\x00": "fac54203e7cc696cf0dfcb42c92a1d9dbaf70ad9e621f4bd8d98662f00e3c125",
      "\x10": "aeb6bcfe274b70a14fb067a5e5578264db0fa9b51af5e0ba159158f329e06e77",
      " !": "d37ee418976dd95753c1c73862b9398fa2a2cf9b4ff0fdfe8b30cd95209614b7",
      "01": "4e3bbb1f7b478dcfe71fb631631519a3bca12c9aefca1612bfce4c13a86264d4",
      "@ABC": "76e67dadbcdf1e10e1b74ddc608abd2f98dfb16fbce75277b5232a127f2087ef",
      PQRSTUVW: "ddb89be403809e325750d3d263cd78929c2942b7942a34b77e122c9594a74c8c",
      "`abcdefghijklmno": "5dc9da79a70659a9ad559cb701ded9a2ab9d823aad2f4960cfe370eff4604328",
    };
    const tree = new MerkleTree();
    expect(tree.root()).toBe("e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    for (const [leaf, root] of Object.entries(published)) {
      tree.append(leafHash(leaf));
      expect(tree.root()).toBe(root);
    }
  });

  test("grows the same from a stored frontier, and reports each large subtree once", () => {
    const kept = [];
    let tree = new MerkleTree();
    for (const entry of entries) {
      tree = new MerkleTree(tree.frontier, (span, root) => kept.push([span, root])).clone();
      tree.append(leafHash(entry));
    }
    const spans = [
      { start: 0, end: 256 },
      { start: 256, end: 512 },
      { start: 0, end: 512 },
    ];
    expect(tree.root()).toBe(rootOf(entries));
    expect(kept).toEqual(spans.map((span) => [span, ...rootsOf([span])]));
  });

  test("an inclusion proof is the RFC's audit path, and no other passes", () => {
    for (const size of upTo(21).slice(1)) {
      const head = headAt(size);
      for (const position of upTo(size)) {
        const leaf = leafHash(entries[position]);
        const proof = auditPath(position, entries.slice(0, size));
        expect(rootsOf(inclusionSpans(position, size))).toEqual(proof);
        expect(upTo(size + 2).filter((claimed) => provesInclusion(leaf, claimed, proof, head))).toEqual([position]);
        expect(spoiled(proof).filter((other) => provesInclusion(leaf, position, other, head))).toEqual([]);
        expect(provesInclusion(wrong, position, proof, head)).toBe(false);
      }
    }
  });

  test("a consistency proof is the RFC's, and no other passes", () => {
    for (const size of upTo(21).slice(1)) {
      const head = headAt(size);
      for (const older of upTo(size).map((index) => headAt(index + 1))) {
        const proof = consistencyProof(older.size, entries.slice(0, size));
        expect(rootsOf(consistencySpans(older.size, size))).toEqual(proof);
        expect(provesConsistency(older, proof, head)).toBe(true);
        expect(spoiled(proof).filter((other) => provesConsistency(older, other, head))).toEqual([]);
        expect(provesConsistency({ ...older, root: wrong }, proof, head)).toBe(false);
        expect(provesConsistency(older, proof, { size, root: wrong })).toBe(false);
      }
      expect(provesConsistency(headAt(size + 1), [], head)).toBe(false);
    }
  });
});

describe("a signed note", () => {
  test("opens as the example in the C2SP specification does", () => {
    const key = parseVerifierKey("example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k");
    const signature = "Uw2QOkn8srV1yJGh2VYRlL1Tnagv1YEq6TfXppzi2ONncAlTgK7Ztg1ERYNZXsYjOBH3mFXmRKuwHjG1Yu72IneyaQM=";
    const note = `This is an example message.\n\n— example.com/foo ${signature}\n`;
    expect(openNote(note, key)).toBe("This is an example message.\n");
    expect(openNote(note.replace("This", "That"), key)).toBeUndefined();
    expect(parseVerifierKey("example.com/bar+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k")).toBeUndefined();
  });

  const keys = generateKeySet("ldg_one", "k1");
  const key = verifierKeyOf("txco-ledger/acme/ldg_one", keys);
  const note = signCheckpoint("txco-ledger/acme/ldg_one", keys, headAt(7));

  test("is a checkpoint that an independent reader accepts", () => {
    expect(readCheckpoint(note, `${key}\n`)).toEqual({
      ...headAt(7),
      wellFormed: true,
      keyIdHolds: true,
      signed: true,
    });
  });

  test("still opens with a witness's signature added, and never with another key", () => {
    const witnessed = `${note}— witness.example.com ${Buffer.alloc(68).toString("base64")}\n`;
    expect(openCheckpoint(witnessed, parseVerifierKey(key))).toMatchObject(headAt(7));
    const other = parseVerifierKey(verifierKeyOf("txco-ledger/acme/ldg_one", generateKeySet("ldg_one", "k1")));
    expect(openCheckpoint(note, other)).toBeUndefined();
  });
});
