import { mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import type { TxcoClient } from "../client/index.js";
import { placement, processId, reportedCause } from "../events/agents/controls.js";
import { errnoOf, LifecycleError } from "./errors.js";
import type { Family } from "./family.js";
import type { Host } from "./host.js";
import { bootId, isAlive } from "./processes.js";
import { access, clientOf } from "./seat-file.js";

/** Each is a file of the worker's folder, so that the watcher, the leader and a recovery never rewrite one together. */
const notes = {
  record: z.object({
    spawn: z.string(),
    team: z.string(),
    agent: z.string(),
    generation: z.number(),
    host: z.string(),
    boot: z.string(),
    allowRemote: z.boolean(),
    graceMs: z.number(),
    /** The watcher's seat. */
    access,
  }),
  watcher: processId,
  placement,
  program: processId,
  exit: z.number(),
  /** Why a teardown began. */
  ending: reportedCause,
  /** What the ledger has yet to be told. */
  report: z.object({ outcome: reportedCause, authorization: z.string().optional(), exit_code: z.number().optional() }),
};

export type Note<Name extends keyof typeof notes> = z.infer<(typeof notes)[Name]>;

function readNote<Name extends keyof typeof notes>(folder: string, name: Name): Note<Name> | undefined {
  const path = join(folder, `${name}.json`);
  try {
    return notes[name].parse(JSON.parse(readFileSync(path, "utf8"))) as Note<Name>;
  } catch (error) {
    if (errnoOf(error) === "ENOENT" || errnoOf(error) === "ENOTDIR") return undefined;
    throw new LifecycleError("bad_record", `${path} is damaged, so nothing is signalled on its word; check it by hand`);
  }
}

/** What a worker's own host keeps about it. It is all that a forced despawn needs, and it goes once the ledger knows. */
export class Worker {
  readonly folder: string;
  readonly record: Note<"record">;
  /** These never change, and a watcher must not take its worker for gone because someone removed the folder. */
  readonly #fixed = new Map<string, unknown>();

  static create(host: Host, record: Note<"record">): Worker {
    const worker = new Worker(join(host.workers, record.spawn), record);
    mkdirSync(worker.folder, { mode: 0o700 });
    worker.write("record", record);
    return worker;
  }

  static open(folder: string): Worker | undefined {
    const record = readNote(folder, "record");
    return record && new Worker(folder, record);
  }

  static named(host: Host, team: string, agent: string): Worker[] {
    const all = readdirSync(host.workers).flatMap((spawn) => Worker.open(join(host.workers, spawn)) ?? []);
    return all.filter(({ record }) => record.team === team && record.agent === agent);
  }

  private constructor(folder: string, record: Note<"record">) {
    this.folder = folder;
    this.record = record;
  }

  /** Acts as the watcher. It is read afresh, since a recovery may have noted that the chassis has moved. */
  get client(): TxcoClient {
    return clientOf((this.read("record") ?? this.record).access);
  }

  get seatFile(): string {
    return join(this.folder, "seat");
  }

  /** No process outlives a boot, whatever has its pid and start time now. */
  get sameBoot(): boolean {
    return this.record.boot === bootId();
  }

  /** Undefined until the program has started. */
  get family(): Family | undefined {
    const program = this.read("program");
    return program && { program, spawn: this.record.spawn };
  }

  isAlive(which: "watcher" | "leader" | "program"): boolean {
    const id = which === "leader" ? this.read("placement")?.leader : this.read(which);
    return id !== undefined && this.sameBoot && isAlive(id);
  }

  read<Name extends keyof typeof notes>(name: Name): Note<Name> | undefined {
    const note = (this.#fixed.get(name) as Note<Name> | undefined) ?? readNote(this.folder, name);
    if (name === "placement" || name === "program") this.#fixed.set(name, note);
    return note;
  }

  /** Does nothing once another process has concluded the worker and removed its folder. */
  write<Name extends keyof typeof notes>(name: Name, note: Note<Name>): void {
    try {
      writeFileAtomic.sync(join(this.folder, `${name}.json`), `${JSON.stringify(note)}\n`, { mode: 0o600 });
    } catch (error) {
      if (errnoOf(error) !== "ENOENT") throw error;
    }
  }

  remove(): void {
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
