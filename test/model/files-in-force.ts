import { Files } from "./spec/files.js";

/** The stacks that a ledger has in effect. It reads nothing but the stored events. */
export class FilesInForce {
  files = new Files();
  /** The text of each stack file, by its hash. */
  #texts = new Map();

  observe({ type, data }) {
    if (type === "StackFileStored") {
      this.#texts.set(data.hash, (data.part === 0 ? "" : this.#texts.get(data.hash)) + data.text);
    }
    if (type !== "StacksActivated") return;
    const stacks = { ...this.files.stacks };
    for (const name of data.removed) delete stacks[name];
    for (const { name, manifest } of data.stacks) {
      const hashes = Object.entries(JSON.parse(this.#texts.get(manifest)));
      stacks[name] = Object.fromEntries(hashes.map(([path, hash]) => [path, this.#texts.get(hash)]));
    }
    this.files = new Files(stacks);
  }
}
