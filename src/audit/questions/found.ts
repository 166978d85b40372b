import type { Finding } from "../answers.js";

export type Found = Omit<Finding, "at">;
