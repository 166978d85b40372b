import { dataFolder } from "../system/data-folder.js";
import { createMasterKey, type MasterKey, readMasterKey } from "./master-key.js";
import { askForMasterKey, askForNewMasterKey, type KeyCommand } from "./master-key-command.js";

const commandMsDefault = 30_000;

/** A file's path, or a command. */
export type MasterKeySource = string | KeyCommand;

export interface MasterKeySettings {
  readonly data?: string | undefined;
  readonly secretMasterKey?: string | undefined;
  readonly masterKeyCommand?: string | undefined;
  readonly masterKeyTimeout?: number | undefined;
}

export function keyCommand(flag: string, command: string, { masterKeyTimeout }: MasterKeySettings): KeyCommand {
  return { flag, command, timeoutMs: masterKeyTimeout ?? commandMsDefault };
}

export function masterKeySource(settings: MasterKeySettings): MasterKeySource {
  const { data, secretMasterKey, masterKeyCommand } = settings;
  if (masterKeyCommand !== undefined) return keyCommand("--master-key-command", masterKeyCommand, settings);
  return secretMasterKey ?? dataFolder(data).masterKey;
}

/** The key of ledgers that exist. */
export async function loadMasterKey(settings: MasterKeySettings): Promise<MasterKey> {
  const source = masterKeySource(settings);
  return typeof source === "string" ? readMasterKey(source) : askForMasterKey(source);
}

/** A key that is about to wrap its first keyring. A missing file is made; nothing stands in for a command that fails. */
export async function newMasterKey(source: MasterKeySource): Promise<MasterKey> {
  if (typeof source !== "string") return askForNewMasterKey(source);
  createMasterKey(source);
  return readMasterKey(source);
}
