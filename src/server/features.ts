import type { z } from "zod";
import { agentOps } from "../features/agents/ops.js";
import { tokenOps } from "../features/identity/credential-ops.js";
import { secretOps } from "../features/secrets/ops.js";
import { dispatchOps } from "../features/stacks/dispatch-op.js";
import { stackOps } from "../features/stacks/ops.js";
import { keyOps } from "../features/tenants/key-ops.js";
import { tenantOps } from "../features/tenants/ops.js";
import { ruleFamilies } from "./for-rules.js";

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
