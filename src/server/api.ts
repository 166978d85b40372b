import type { z } from "zod";
import { ops } from "../chassis/ops/index.js";
import { auditOps } from "./audit/index.js";
import { consoleOps } from "./console/link-op.js";
import { ledgerOps } from "./ledger/ops.js";

/** Every op that the admin listener serves, by `family/verb`. */
export const apiOps = { ...ops, ...auditOps, ...ledgerOps, ...consoleOps };

export type OpName = keyof typeof apiOps;
export type OpParams<Name extends OpName> = z.input<(typeof apiOps)[Name]["params"]>;
export type OpResult<Name extends OpName> = z.output<(typeof apiOps)[Name]["result"]>;
