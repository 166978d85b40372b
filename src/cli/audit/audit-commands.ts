import type { Command } from "commander";
import { addCommand } from "../session.js";
import { explainCommand } from "./explain.js";
import { exposureCommand } from "./exposure.js";
import { findingsCommand } from "./findings.js";
import { holdersCommand } from "./holders.js";
import { identifyCommand } from "./identify.js";
import { releasesCommand } from "./releases.js";
import { backtestCommand, replayCommand } from "./replay.js";
import { reportCommand } from "./report.js";

/** In the order that `--help` shows. */
const subcommands: readonly ((audit: Command) => void)[] = [
  holdersCommand,
  releasesCommand,
  explainCommand,
  replayCommand,
  exposureCommand,
  identifyCommand,
  backtestCommand,
  findingsCommand,
  reportCommand,
];

export function auditCommands(program: Command): void {
  const example = "txco audit holders --secret GITHUB_PAT";
  const audit = addCommand(program, "audit", "ask the ledger who held what, and what happened", example);
  for (const register of subcommands) register(audit);
}
