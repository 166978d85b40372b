import type { z } from "zod";
import { agentOps } from "../agents/ops.js";
import { dispatchOps } from "./dispatch.js";
import { ruleFamilies } from "./for-rules.js";
import { keyOps } from "./keys.js";
import { secretOps } from "./secret.js";
import { stackOps } from "./stack.js";
import { tenantOps } from "./tenant.js";
import { tokenOps } from "./token.js";

/** Every op, by `family/verb`. */
export const ops = {
  ...ruleFamilies,
  ...dispatchOps,
  ...secretOps,
  ...stackOps,
  ...tenantOps,
  ...tokenOps,
  ...keyOps,
  ...agentOps,
};

export type OpName = keyof typeof ops;
export type OpParams<Name extends OpName> = z.input<(typeof ops)[Name]["params"]>;
export type OpResult<Name extends OpName> = z.output<(typeof ops)[Name]["result"]>;
