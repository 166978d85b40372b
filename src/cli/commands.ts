import type { Command } from "commander";
import { agentCommands } from "./agents/agent-commands.js";
import { approvalCommands } from "./approvals/approval-commands.js";
import { auditCommands } from "./audit/audit-commands.js";
import { traceCommand } from "./audit/trace-commands.js";
import { capsCommands } from "./capabilities/caps-commands.js";
import { consoleCommand } from "./console-command.js";
import { doctorCommand } from "./doctor/doctor-command.js";
import { feedCommands } from "./feeds/feed-commands.js";
import { delegateCommands } from "./grants/delegate-commands.js";
import { grantCommands } from "./grants/grant-commands.js";
import { authCommands } from "./identity/auth-commands.js";
import { personCommands } from "./identity/person-commands.js";
import { principalCommands } from "./identity/principal-commands.js";
import { userCommands } from "./identity/user-commands.js";
import { issuerCommands } from "./issuer/issuer-commands.js";
import { leaseCommands } from "./leases/lease-commands.js";
import { ledgerCommands } from "./ledger/ledger-commands.js";
import { loginCommands } from "./login/login-commands.js";
import { mcpCommand } from "./mcp/mcp-command.js";
import { notebookCommands } from "./notebooks/notebook-commands.js";
import { runCommands } from "./run/run-commands.js";
import { secretsCommands } from "./secrets/secrets-commands.js";
import { serveCommands } from "./serve-commands.js";
import { dispatchCommand } from "./stacks/dispatch-commands.js";
import { initCommand } from "./stacks/init-command.js";
import { stackCommands } from "./stacks/stack-commands.js";
import { tenantCommands } from "./tenants/tenant-commands.js";
import { witnessCommands } from "./witnesses/witness-commands.js";

/** In the order that `--help` shows. Each loads what is heavy only when it runs, so that every command starts fast. */
export const commands: readonly ((program: Command) => void)[] = [
  serveCommands,
  doctorCommand,
  initCommand,
  loginCommands,
  runCommands,
  stackCommands,
  dispatchCommand,
  capsCommands,
  mcpCommand,
  notebookCommands,
  secretsCommands,
  principalCommands,
  personCommands,
  userCommands,
  grantCommands,
  delegateCommands,
  leaseCommands,
  approvalCommands,
  traceCommand,
  auditCommands,
  feedCommands,
  consoleCommand,
  ledgerCommands,
  witnessCommands,
  agentCommands,
  authCommands,
  issuerCommands,
  tenantCommands,
];
