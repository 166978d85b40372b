import { yieldToParent } from "../../system/thread.js";
import { recomputeReport } from "./recompute.js";

await yieldToParent(recomputeReport);
