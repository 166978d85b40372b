import { MerkleTree } from "../../ledger/merkle.js";
import { StateFile } from "../../ledger/state-file.js";
import { Layer } from "../../projections/layer.js";
import { type TableName, type Tables, tablesOver } from "../../projections/state.js";
import type { Entry, Range, Table } from "../../projections/table.js";

const keptRowsPerTableMax = 50_000;
const recentGrantsMax = 10_000;
/** Every decision reads these, in no order that the state file's small cache could follow. */
const hotTables: readonly TableName[] = ["holdings", "standingGrants", "principals", "secrets"];

/** Keeps a table's rows in memory too. Past its limit, it starts again. */
class KeptTable<Row> implements Table<Row> {
  readonly #base: Table<Row>;
  readonly #rows = new Map<string, Row | null>();

  constructor(base: Table<Row>) {
    this.#base = base;
  }

  get(key: string): Row | undefined {
    const kept = this.#rows.get(key);
    return (kept === undefined ? this.#keep(key, this.#base.get(key) ?? null) : kept) ?? undefined;
  }

  set(key: string, row: Row): void {
    this.#base.set(key, row);
    this.#keep(key, row);
  }

  delete(key: string): void {
    this.#base.delete(key);
    this.#keep(key, null);
  }

  scan(range?: Range): Entry<Row>[] {
    return this.#base.scan(range);
  }

  #keep(key: string, row: Row | null): Row | null {
    if (this.#rows.size >= keptRowsPerTableMax) this.#rows.clear();
    this.#rows.set(key, row);
    return row;
  }
}

/** The projections' tables in a temporary file, so that memory does not grow with the history. */
export class ScratchState {
  readonly #file = StateFile.create("");
  readonly #recentGrants = new Layer(this.#file.tables.runGrants);
  readonly tables: Tables = tablesOver((name) => {
    const table: Table<unknown> = name === "runGrants" ? this.#recentGrants : this.#file.tables[name];
    return hotTables.includes(name) ? new KeptTable(table) : table;
  });

  /** A live run grant is sure to change again, so it stays in memory while there are not too many. */
  flush(): void {
    const { changes } = this.#recentGrants;
    const crowded = changes.size > recentGrantsMax;
    for (const [id, grant] of changes) {
      if (grant === null || (grant.end === undefined && !crowded)) continue;
      this.#file.tables.runGrants.set(id, grant);
      changes.delete(id);
    }
    this.#file.flush(new MerkleTree().frontier);
  }

  close(): void {
    this.#file.close();
  }
}
