import type { z } from "zod";
import { auditOps } from "../audit/ops/index.js";
import { ledgerOps } from "../audit/ops/proof.js";
import { consoleOps } from "./console/link-op.js";
import { ops } from "./features.js";

/** Every op that the admin listener serves, by `family/verb`. */
export const apiOps = { ...ops, ...auditOps, ...ledgerOps, ...consoleOps };

export type OpName = keyof typeof apiOps;
export type OpParams<Name extends OpName> = z.input<(typeof apiOps)[Name]["params"]>;
export type OpResult<Name extends OpName> = z.output<(typeof apiOps)[Name]["result"]>;
