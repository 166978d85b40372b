import { capsOps } from "../features/capabilities/ops.js";
import { delegateOps } from "../features/grants/run-grant-ops.js";
import { grantOps } from "../features/grants/standing-grant-ops.js";
import { credentialOps } from "../features/identity/password-ops.js";
import { principalOps } from "../features/identity/principal-ops.js";
import { userOps } from "../features/identity/user-ops.js";
import { notebookOps } from "../features/notebooks/ops.js";
import type { Op } from "../runtime/op.js";

/** The families that rules use. They are apart from the rest because applying a stack checks it against them. */
export const ruleFamilies = {
  ...capsOps,
  ...credentialOps,
  ...delegateOps,
  ...grantOps,
  ...notebookOps,
  ...principalOps,
  ...userOps,
};

/** What a rule may call as `txco://NAME`. */
export const ruleOps: ReadonlyMap<string, Op> = new Map(
  Object.entries<Op>(ruleFamilies).filter(([, op]) => op.callers.includes("rule")),
);
