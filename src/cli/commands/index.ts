import type { Command } from "commander";
import { agentCommands } from "./agent.js";
import { auditCommands } from "./audit.js";
import { authCommands } from "./auth.js";
import { capsCommands } from "./caps.js";
import { consoleCommand } from "./console.js";
import { delegateCommands } from "./delegate.js";
import { dispatchCommand } from "./dispatch.js";
import { grantCommands } from "./grant.js";
import { initCommand } from "./init.js";
import { ledgerCommands } from "./ledger.js";
import { notebookCommands } from "./notebook.js";
import { principalCommands } from "./principal.js";
import { runCommands } from "./run.js";
import { secretsCommands } from "./secrets.js";
import { serveCommands } from "./serve.js";
import { stackCommands } from "./stack.js";
import { tenantCommands } from "./tenant.js";
import { traceCommand } from "./trace.js";
import { userCommands } from "./user.js";

/** In the order that `--help` shows. Each loads what is heavy only when it runs, so that every command starts fast. */
export const commands: readonly ((program: Command) => void)[] = [
  serveCommands,
  initCommand,
  runCommands,
  stackCommands,
  dispatchCommand,
  capsCommands,
  notebookCommands,
  secretsCommands,
  principalCommands,
  userCommands,
  grantCommands,
  delegateCommands,
  traceCommand,
  auditCommands,
  consoleCommand,
  ledgerCommands,
  agentCommands,
  authCommands,
  tenantCommands,
];
