import type { StoreFlags } from "./maintenance.js";

export type VerifyFlags = StoreFlags & {
  readonly key?: string;
  readonly since?: string;
  readonly quick?: boolean;
  readonly witness?: readonly string[];
  readonly quorum?: number;
  readonly acceptRestore?: boolean;
  readonly acceptOrigin?: string;
};
