import { controlOps } from "./control-ops.js";
import { messageOps } from "./message-ops.js";
import { rosterOps } from "./roster-ops.js";

/** None of these is open to rules, and none touches a process. */
export const agentOps = { ...rosterOps, ...messageOps, ...controlOps };
