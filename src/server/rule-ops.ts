import { capsOps } from "../features/capabilities/ops.js";
import { capParams } from "../features/capabilities/parent-handler.js";
import { delegateOps } from "../features/grants/run-grant-ops.js";
import { grantOps } from "../features/grants/standing-grant-ops.js";
import { passwordOps } from "../features/identity/password-ops.js";
import { principalOps } from "../features/identity/principal-ops.js";
import { userOps } from "../features/identity/user-ops.js";
import { notebookOps } from "../features/notebooks/ops.js";
import { httpParams } from "../features/stacks/http-handler.js";
import { execParams } from "../features/workspaces/params.js";
import type { OpSignature } from "../runtime/op.js";
import type { KnownOps } from "../stacks/op-options.js";

/** The families that rules use. They are apart from the rest so that `txco lint` need not load every feature. */
export const ruleFamilies = {
  ...capsOps,
  ...passwordOps,
  ...delegateOps,
  ...grantOps,
  ...notebookOps,
  ...principalOps,
  ...userOps,
};

/** The `WITH` clause of each scheme but `txco://`. */
export const schemeParams = {
  "workspace://": execParams,
  "cap://": capParams,
  "http://": httpParams,
  "https://": httpParams,
};

/** Those of the ops that a rule may call, as `txco://NAME`. */
export function forRules<Each extends OpSignature>(ops: Readonly<Record<string, Each>>): [name: string, op: Each][] {
  return Object.entries(ops).filter(([name, op]) => name in ruleFamilies && op.callers.includes("rule"));
}

/** All that a rule may `EXEC`, as lint checks it. */
export const knownOps: KnownOps = new Map<string, Pick<OpSignature, "params">>([
  ...forRules<OpSignature>(ruleFamilies).map(([name, op]) => [`txco://${name}`, op] as const),
  ...Object.entries(schemeParams).map(([scheme, params]) => [scheme, { params }] as const),
]);
