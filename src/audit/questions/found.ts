import type { Finding } from "../answers.js";

export interface Found extends Omit<Finding, "id" | "at"> {
  /** What makes it this finding and no other of its kind, where that is not its position and its subjects. */
  readonly key?: string;
}
