import { Option } from "commander";

export interface AsStack {
  stack?: string;
}

export function stackOption(
  description = "the stack to act as (a stack or runner credential implies its own)",
): Option {
  return new Option("--stack <name>", description);
}
