import { createHash, createPublicKey, generateKeyPairSync, sign, verify } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { consistencyProof, rootOf } from "../proof/reference.js";
import { atEnd } from "../support/clean-up.js";

// Stand-ins for other people's logs and witnesses, written from C2SP tlog-witness, tlog-cosignature, tlog-checkpoint
// and signed-note, and from RFC 9162. They import nothing from src.

const sha256 = (...parts) =>
  createHash("sha256")
    .update(Buffer.concat(parts.map((part) => Buffer.from(part))))
    .digest();

export function newSigner(name, type, { publicKey, privateKey } = generateKeyPairSync("ed25519")) {
  const typed = Buffer.concat([Buffer.of(type), publicKey.export({ format: "der", type: "spki" }).subarray(-32)]);
  const id = sha256(`${name}\n`, typed).subarray(0, 4);
  return {
    name,
    pair: { publicKey, privateKey },
    vkey: `${name}+${id.toString("hex")}+${typed.toString("base64")}`,
    line: (message, prefix = Buffer.alloc(0)) =>
      `\u2014 ${name} ${Buffer.concat([id, prefix, sign(null, Buffer.from(message), privateKey)]).toString("base64")}\n`,
  };
}

function readKey(vkey) {
  const [name, id, ...rest] = vkey.split("+");
  const raw = Buffer.from(rest.join("+"), "base64").subarray(1);
  const der = Buffer.concat([Buffer.from("302a300506032b6570032100", "hex"), raw]);
  return { name, id, publicKey: createPublicKey({ key: der, format: "der", type: "spki" }) };
}

/** What follows the key id in each of this key's signature lines. */
function signaturesOf(lines, { name, id }) {
  return lines
    .split("\n")
    .map((line) => line.split(" "))
    .filter(([dash, signer]) => dash === "\u2014" && signer === name)
    .map(([, , encoded]) => Buffer.from(encoded, "base64"))
    .filter((bytes) => bytes.toString("hex", 0, 4) === id)
    .map((bytes) => bytes.subarray(4));
}

const bodyOf = (note) => note.slice(0, note.lastIndexOf("\n\n") + 1);

export function isSignedBy(note, vkey) {
  const key = readKey(vkey);
  return signaturesOf(note, key).some((signature) => verify(null, Buffer.from(bodyOf(note)), key.publicKey, signature));
}

/** In seconds, or undefined unless this witness's cosignature is there and holds. */
export function cosignedAt(note, vkey) {
  const key = readKey(vkey);
  const [signature] = signaturesOf(note, key);
  if (signature?.length !== 72) return undefined;
  const time = signature.readBigUInt64BE();
  const message = Buffer.from(`cosignature/v1\ntime ${time}\n${bodyOf(note)}`);
  return verify(null, message, key.publicKey, signature.subarray(8)) ? Number(time) : undefined;
}

export function cosignatureLine(signer, note, seconds = Math.floor(Date.now() / 1000)) {
  const time = Buffer.alloc(8);
  time.writeBigUInt64BE(BigInt(seconds));
  return signer.line(`cosignature/v1\ntime ${seconds}\n${bodyOf(note)}`, time);
}

/** RFC 9162, section 2.1.4.2. */
function isConsistent(first, firstHash, second, secondHash, proof) {
  if (first === 0) return proof.length === 0;
  if (first === second) return proof.length === 0 && firstHash.equals(secondHash);
  const [start, ...path] = (first & (first - 1)) === 0 ? [firstHash, ...proof] : proof;
  let [fn, sn, fr, sr] = [first - 1, second - 1, start, start];
  while (fn & 1) [fn, sn] = [fn >> 1, sn >> 1];
  for (const hash of path) {
    if (sn === 0) return false;
    if (fn & 1 || fn === sn) {
      [fr, sr] = [sha256([1], hash, fr), sha256([1], hash, sr)];
      while (!(fn & 1) && fn !== 0) [fn, sn] = [fn >> 1, sn >> 1];
    } else sr = sha256([1], sr, hash);
    [fn, sn] = [fn >> 1, sn >> 1];
  }
  return sn === 0 && fr.equals(firstHash) && sr.equals(secondHash);
}

/** A log, whose history is whatever `entries` it is given. */
export function standInLog(origin, signer = newSigner(origin, 1)) {
  const checkpoint = (entries) => {
    const body = `${origin}\n${entries.length}\n${Buffer.from(rootOf(entries), "hex").toString("base64")}\n`;
    return `${body}\n${signer.line(body)}`;
  };
  const request = (old, entries) => {
    const proof = old === 0 || old > entries.length ? [] : consistencyProof(old, entries);
    const lines = proof.map((hash) => `${Buffer.from(hash, "hex").toString("base64")}\n`);
    return `old ${old}\n${lines.join("")}\n${checkpoint(entries)}`;
  };
  return {
    origin,
    signer,
    vkey: signer.vkey,
    checkpoint,
    request,
    path: `/${sha256(origin).toString("hex")}/checkpoint`,
  };
}

/** A witness under the prefix `/w`. While `instead` is set, that answers, and may call the honest answer. */
export async function standInWitness(name, logKeys = []) {
  const signer = newSigner(name, 4);
  const witness = {
    name,
    signer,
    key: signer.vkey,
    logKeys,
    latest: new Map(),
    requests: [],
    instead: undefined,
    sameSizeStatus: 422,
  };

  function answer({ old, proof, note, origin, size, root }) {
    const keys = witness.logKeys.filter((key) => key.startsWith(`${origin}+`));
    if (keys.length === 0) return [404];
    if (!keys.some((key) => isSignedBy(note, key))) return [403];
    if (old > size) return [400];
    const held = witness.latest.get(origin) ?? { size: 0 };
    if (old !== held.size) return [409, `${held.size}\n`];
    if (!isConsistent(old, held.root, size, root, proof))
      return [old === size ? witness.sameSizeStatus : 422, `${held.size}\n`];
    witness.latest.set(origin, { size, root });
    // A client must pass over a cosignature of a kind that it does not know, such as ML-DSA's.
    return [200, `\u2014 ${name} ${Buffer.alloc(2432, 7).toString("base64")}\n${cosignatureLine(signer, note)}`];
  }

  const server = createServer(async (request, response) => {
    const [first, ...lines] = (await text(request)).split("\n");
    if (request.method !== "POST" || request.url !== "/w/add-checkpoint" || !/^old \d+$/.test(first))
      return response.writeHead(400).end();
    const blank = lines.indexOf("");
    const [origin, size, root] = lines.slice(blank + 1);
    const asked = {
      ...{ old: Number(first.slice(4)), origin, size: Number(size), root: Buffer.from(root, "base64") },
      proof: lines.slice(0, blank).map((line) => Buffer.from(line, "base64")),
      note: lines.slice(blank + 1).join("\n"),
    };
    witness.requests.push(asked);
    const honestly = () => {
      const [status, body] = answer(asked);
      response.writeHead(status, { "content-type": status === 409 ? "text/x.tlog.size" : "text/plain" }).end(body);
    };
    return witness.instead ? witness.instead(response, honestly, asked) : honestly();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  atEnd(() => server.close().closeAllConnections());
  return Object.assign(witness, { url: `http://127.0.0.1:${server.address().port}/w` });
}
