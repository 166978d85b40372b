import type { Command } from "commander";
import { explainCommand } from "../audit/explain.js";
import { exposureCommand } from "../audit/exposure.js";
import { findingsCommand } from "../audit/findings.js";
import { holdersCommand } from "../audit/holders.js";
import { identifyCommand } from "../audit/identify.js";
import { releasesCommand } from "../audit/releases.js";
import { backtestCommand, replayCommand } from "../audit/replay.js";
import { reportCommand } from "../audit/report.js";
import { addCommand } from "../session.js";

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
