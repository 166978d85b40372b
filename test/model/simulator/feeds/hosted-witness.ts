import { join } from "node:path";
import { parseCheckpoint, parseVerifierKey, signCheckpoint } from "../../../../src/keys/checkpoint.js";
import { WitnessMemory } from "../../../../src/witness/memory.js";
import { Witness } from "../../../../src/witness/witness.js";
import { checkCosigned } from "../../witness-laws.js";

const statuses = { malformed: 400, untrusted: 403, unknown_origin: 404, retired_origin: 410, inconsistent: 422 };

/** The real witness and its file, behind a stand-in for its listener. */
export class HostedWitness {
  /** The size of the last head that it cosigned. */
  held = 0;
  #memory;
  #witness;

  constructor(
    readonly name,
    readonly world,
  ) {
    this.url = `https://${name}.invalid`;
    this.restart();
    this.key = this.#memory.verifierKey;
  }

  restart() {
    const { folder, feedLaws } = this.world;
    this.close();
    this.#memory = new WitnessMemory(join(folder, this.name), this.name);
    this.#witness = new Witness(this.#memory, [parseVerifierKey(feedLaws.events[0].data.checkpoint_key)]);
  }

  close() {
    this.#memory?.close();
  }

  call({ body }) {
    const arrives = () => {
      // A witness that holds nothing yet has to take any history.
      if (this.held > 0 && this.world.dice.percent(10)) this.#answer("fork", this.#forked(body));
      return this.#answer("checkpoint", body);
    };
    return { kind: "checkpoint", arrives };
  }

  /** The same request for another history, as someone with the ledger's keys could make it. */
  #forked(body) {
    const [proof, text] = body.split("\n\n");
    const { origin, size } = parseCheckpoint(`${text}\n`);
    return `${proof}\n\n${signCheckpoint(origin, this.world.keys, { size, root: "f0".repeat(32) })}`;
  }

  #answer(kind, body) {
    const { now, count, judge, tree } = this.world;
    const verdict = this.#witness.addCheckpoint(body, now);
    count(`${kind} ${verdict.kind}`);
    if (verdict.kind === "other_size") return { status: 409, text: `${verdict.size}\n` };
    if (verdict.kind !== "cosigned") return { status: statuses[verdict.kind] };
    this.held = judge(() => checkCosigned(tree, this.held, body));
    return { status: 200, text: verdict.line };
  }
}
