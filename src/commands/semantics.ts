import type { LedgerEvent } from "../events/index.js";
/**
 * The rules of decision, by version. A decision records its version, and replay decides it again by that one. So a
 * change to any decision is a new version with a new flag here, and an old version is never edited.
 */
export interface Semantics {
  readonly version: number;
  /** A run grant expires with the credential that minted it, and a token ends with the one that fetched it. */
  readonly endsWithCredential: boolean;
  /** Generations cannot leap so far that a run has none left. */
  readonly boundsGenerations: boolean;
  /** A `_grant` stack with a file that does not compile refuses, where it used to run without that file. */
  readonly brokenRulesRefuse: boolean;
  /** The rules see `@grant.file`. */
  readonly tellsOfFiles: boolean;
  /** A secret that a source names as its manager is neither released nor used. */
  readonly keepsManagers: boolean;
  /** `@grant.res.approval` holds a request for approval. */
  readonly rulesAskApproval: boolean;
}

export const currentSemantics: Semantics = {
  version: 2,
  endsWithCredential: true,
  boundsGenerations: true,
  brokenRulesRefuse: true,
  tellsOfFiles: true,
  keepsManagers: true,
  rulesAskApproval: true,
};

const everySemantics: readonly Semantics[] = [
  {
    version: 1,
    endsWithCredential: false,
    boundsGenerations: false,
    brokenRulesRefuse: false,
    tellsOfFiles: false,
    keepsManagers: false,
    rulesAskApproval: false,
  },
  currentSemantics,
];

/** Undefined for a version that a later release made. */
function semanticsOf(version: number): Semantics | undefined {
  return everySemantics[version - 1];
}

/** Every decision has an event that names its version, but for a control's claim, which no version has changed. */
export function recordedSemantics(events: readonly LedgerEvent[]): Semantics | undefined {
  for (const { data } of events) if ("semantics" in data) return semanticsOf(data.semantics);
  return currentSemantics;
}
