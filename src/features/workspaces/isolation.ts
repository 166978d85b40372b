import { probe } from "../../isolation/bubblewrap.js";
import { IsolatedProcess } from "../../isolation/isolated-process.js";
import { closeMounts, type Mount, openMount } from "../../isolation/mounts.js";
import { Provisions } from "../../isolation/provisions.js";
import { View } from "../../isolation/view.js";
import { locate } from "../../ledger/storage.js";
import { sqliteFileOf } from "../../ledger/stores/url.js";
import type { Settings } from "../../runtime/settings.js";
import type { Command, Started } from "./process.js";

/** Where a node keeps its keys and ledgers. */
export function nodeSecrets(settings: Settings): string[] {
  const { folder, storeUrl, keyFile } = locate(settings);
  const store = sqliteFileOf(storeUrl);
  const storeFiles = store === undefined ? [] : [store, `${store}-wal`, `${store}-shm`];
  return [folder.root, keyFile, ...storeFiles, ...(settings.tlsKey === undefined ? [] : [settings.tlsKey])];
}

/** Throws unless this node can isolate a command. */
export function checkIsolation(hidden: readonly string[]): Promise<void> {
  return probe(new View({ mounts: [], hidden }));
}

/** The isolation of one command, which sees its workspace and nothing else of the node's. */
export class CommandIsolation {
  readonly view: View;
  readonly provisions = new Provisions();
  readonly #mounts: Mount[];

  constructor(workspace: string, hidden: readonly string[]) {
    this.#mounts = [openMount(workspace, true)];
    this.view = new View({ mounts: this.#mounts, hidden });
  }

  async start({ argv, env, exactEnv, cwd }: Command): Promise<Started> {
    const isolated = new IsolatedProcess(this.view, {
      order: { argv, env, cwd },
      exactEnv,
      provisions: this.provisions,
      stdio: ["pipe", "pipe", "pipe"],
    });
    await isolated.start();
    return {
      stdin: isolated.stream(0),
      stdout: isolated.stream(1),
      stderr: isolated.stream(2),
      exited: isolated.ended().then(({ exitCode, signal }) => (signal === undefined ? exitCode : -1)),
      kill: () => isolated.kill(),
    };
  }

  close(): void {
    closeMounts(this.#mounts);
  }
}
