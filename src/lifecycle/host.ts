import { createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import type { ControlRequest } from "../events/agents/controls.js";
import { errnoOf, LifecycleError } from "./errors.js";

const keyBytes = 32;

/** A control as its target's watcher sees it. */
export interface SubmittedControl {
  readonly spawn: string;
  readonly issuer: string;
  readonly request: ControlRequest;
}

/** Linking fails if another process got there first, so that two first spawns end up with one key. */
function createKey(path: string): void {
  const draft = `${path}.${process.pid}`;
  writeFileAtomic.sync(draft, randomBytes(keyBytes), { mode: 0o600 });
  try {
    linkSync(draft, path);
  } catch (error) {
    if (errnoOf(error) !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
}

/** This machine, as its key file proves it. Whoever can read that file is local, and nobody else is. */
export class Host {
  /** The data folder. */
  readonly data: string;
  readonly workers: string;
  readonly id: string;
  readonly #key: Buffer;

  constructor(data: string) {
    this.data = data;
    this.workers = join(data, "agents", "workers");
    for (const name of ["workers", "logs"]) mkdirSync(join(data, "agents", name), { recursive: true, mode: 0o700 });
    const path = join(data, "agents", "host.key");
    if (!existsSync(path)) createKey(path);
    this.#key = readFileSync(path);
    if (this.#key.length !== keyBytes) {
      throw new LifecycleError(
        "bad_host_key",
        `${path} is damaged; put it back, or remove it once no worker runs here`,
      );
    }
    this.id = `hst_${this.#mac(["host"]).toString("hex").slice(0, 24)}`;
  }

  logOf(spawn: string): string {
    return join(this.data, "agents", "logs", `${spawn}.log`);
  }

  /** Covers the whole request, so that the proof, which the ledger keeps, is of no use for any other. */
  prove({ spawn, issuer, request }: SubmittedControl): string {
    const { operation, version, generation, epoch, expires_at, replay_key } = request;
    return this.#mac([
      "control",
      spawn,
      issuer,
      operation,
      version,
      generation,
      epoch,
      expires_at,
      replay_key,
    ]).toString("base64url");
  }

  proved(control: SubmittedControl): boolean {
    const { host_proof } = control.request;
    return host_proof !== undefined && timingSafeEqual(Buffer.from(host_proof), Buffer.from(this.prove(control)));
  }

  #mac(parts: readonly (string | number)[]): Buffer {
    return createHmac("sha256", this.#key).update(JSON.stringify(parts)).digest();
  }
}
