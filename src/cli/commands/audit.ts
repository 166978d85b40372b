import type { Command } from "commander";
import { addCommand } from "../session.js";

/** In the order that `--help` shows. */
const subcommands: readonly ((audit: Command) => void)[] = [];

export function auditCommands(program: Command): void {
  const example = "txco audit holders --secret GITHUB_PAT";
  const audit = addCommand(program, "audit", "ask the ledger who held what, and what happened", example);
  for (const register of subcommands) register(audit);
}
