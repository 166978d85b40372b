import { hash } from "node:crypto";
import { law, uphold } from "./law.js";

/** RFC 6962's tree over the stored events, which never change, so each complete subtree is hashed once. */
export class StoredTree {
  #complete = new Map();

  constructor(readonly stored) {}

  root(end, start = 0) {
    if (end - start === 1) return hash("sha256", `\0${this.stored[start].body}`, "buffer");
    const known = this.#complete.get(`${start} ${end}`);
    if (known) return known;
    const half = 2 ** (Math.ceil(Math.log2(end - start)) - 1);
    const halves = [this.root(start + half, start), this.root(end, start + half)];
    const root = hash("sha256", Buffer.concat([Buffer.of(1), ...halves]), "buffer");
    if (end - start === 2 * half) this.#complete.set(`${start} ${end}`, root);
    return root;
  }
}

/** Two heads of one stored history extend each other. It answers the size that the witness now holds. */
export function checkCosigned(tree, held, request) {
  const [, size, root] = request.split("\n\n")[1].split("\n");
  const isStored = Number(size) <= tree.stored.length && tree.root(Number(size)).toString("base64") === root;
  uphold(law.extended, isStored && Number(size) >= held, { held, size, root });
  return Number(size);
}
