import type { Op } from "../op.js";
import { capsOps } from "./caps.js";
import { credentialOps } from "./credential.js";
import { delegateOps } from "./delegate.js";
import { grantOps } from "./grant.js";
import { notebookOps } from "./notebook.js";
import { principalOps } from "./principal.js";
import { userOps } from "./user.js";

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
