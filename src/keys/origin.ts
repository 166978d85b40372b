import { randomBytes } from "node:crypto";

/** What an origin says of the restore that began it. */
export interface RestoreMark {
  readonly epoch: number;
  /** Where the LedgerRestored event is. What once stood there and after it was abandoned. */
  readonly position: number;
}

const restoreSuffix = /\/restore-([1-9]\d{0,14})-at-([1-9]\d{0,14})-[0-9a-f]{16}$/;

/** The name under which a new ledger signs. */
export function originOf(tenant: string, ledger: string): string {
  return `txco-ledger/${tenant}/${ledger}`;
}

/** The origin that the ledger had before any restore. */
export function firstOrigin(origin: string): string {
  return origin.replace(restoreSuffix, "");
}

/**
 * Every checkpoint starts with its origin, so none can hide that it follows a restore. The random part keeps two
 * restores of one backup apart.
 */
export function newRestoredOrigin(previous: string, { epoch, position }: RestoreMark): string {
  return `${firstOrigin(previous)}/restore-${epoch}-at-${position}-${randomBytes(8).toString("hex")}`;
}

export function restoreMarkOf(origin: string): RestoreMark | undefined {
  const [, epoch, position] = restoreSuffix.exec(origin) ?? [];
  return epoch === undefined ? undefined : { epoch: Number(epoch), position: Number(position) };
}
