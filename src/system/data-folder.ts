import { homedir } from "node:os";
import { join, resolve } from "node:path";

/** Where a node keeps what is its own. */
export interface DataFolder {
  readonly root: string;
  readonly masterKey: string;
  readonly store: string;
  readonly heads: string;
  readonly projections: string;
  readonly workspaces: string;
  readonly clientFile: string;
  /** The admin listener's URL alone, for seats, which may not read `clientFile`. */
  readonly urlFile: string;
  readonly lock: string;
}

/** The default is never inside the work's own tree, where a master key could be committed or read by the work. */
export function dataFolder(given?: string, { TXCO_DATA }: NodeJS.ProcessEnv = process.env): DataFolder {
  const stateHome = process.env.XDG_STATE_HOME || join(homedir(), ".local", "state");
  const root = resolve(given || TXCO_DATA || join(stateHome, "txco"));
  return {
    root,
    masterKey: join(root, "master.key"),
    store: join(root, "ledger.db"),
    heads: join(root, "heads"),
    projections: join(root, "projections"),
    workspaces: join(root, "workspaces"),
    clientFile: join(root, "client.json"),
    urlFile: join(root, "admin.url"),
    lock: join(root, "lock"),
  };
}
