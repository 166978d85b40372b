import { acceptOps } from "./accept.js";
import { explainOps } from "./explain.js";
import { questionOps } from "./questions.js";
import { replayOps } from "./replay.js";
import { traceOps } from "./trace.js";
import { viewOps } from "./views.js";

/** The ops that read history, by `family/verb`. They are served like the chassis's own, and no rule can call them. */
export const auditOps = {
  ...traceOps,
  ...questionOps,
  ...acceptOps,
  ...viewOps,
  ...explainOps,
  ...replayOps,
};
