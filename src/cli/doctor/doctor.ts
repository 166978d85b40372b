import { existsSync } from "node:fs";
import { dataFolder } from "../../system/data-folder.js";
import { printLine } from "../io/output.js";
import { settingsOf } from "../serve-commands.js";
import type { Session } from "../session.js";
import { checkClient } from "./client-checks.js";
import { Check, type Finding } from "./finding.js";
import { checkFolder, isInUse } from "./folder-checks.js";
import { checkClientIsolation, checkNodeIsolation } from "./isolation-checks.js";
import { checkListeners } from "./listener-checks.js";
import { checkStorage } from "./storage-checks.js";

type Flags = Record<string, unknown>;

/** A data folder that was left by `txco dev` is not the subject for someone who names a remote chassis. */
function isAboutNode(session: Session, flags: Flags): boolean {
  const { TXCO_DATA, TXCO_STORE, TXCO_URL, TXCO_RUN_GRANT, TXCO_SEAT } = process.env;
  if (session.data !== undefined || Object.keys(flags).length > 0) return true;
  if (TXCO_RUN_GRANT || TXCO_SEAT) return false;
  return Boolean(TXCO_DATA || TXCO_STORE) || (!TXCO_URL && existsSync(dataFolder().root));
}

async function* examine(session: Session, flags: Flags): AsyncGenerator<Finding> {
  if (!isAboutNode(session, flags)) {
    yield* checkClient(session);
    yield await checkClientIsolation();
    return;
  }
  const settings = settingsOf(session, flags);
  const folder = dataFolder(settings.data);
  const running = isInUse(folder);
  yield* checkFolder(settings);
  yield* checkStorage(settings);
  yield* checkListeners(settings, running);
  yield await checkNodeIsolation(settings);

  const node = new Check("node");
  yield running
    ? node.ok("a txco process is using the data folder")
    : node.warn("no node is running on this data folder", "start it with the same settings: txco serve");
  // Another program may have a stopped node's port by now, and must not be sent its admin token.
  if (running || process.env.TXCO_URL) yield* checkClient(session);
}

async function print({ check, status, message, cure }: Finding): Promise<void> {
  const margin = `${status === "fail" ? "FAIL" : status.padEnd(4)}  ${check.padEnd(11)}  `;
  await printLine(margin + message);
  if (cure !== undefined) await printLine(`${" ".repeat(margin.length)}Cure: ${cure}`);
}

export async function doctor(session: Session, flags: Flags): Promise<void> {
  const checks: Finding[] = [];
  for await (const finding of examine(session, flags)) {
    checks.push(finding);
    if (!session.json) await print(finding);
  }
  const count = (wanted: Finding["status"]): number => checks.filter(({ status }) => status === wanted).length;
  const [failures, warnings] = [count("fail"), count("warn")];
  if (failures > 0) process.exitCode = 1;
  if (session.json) return session.record({ ok: failures === 0, failures, warnings, checks });
  await printLine("");
  await printLine(`Failures: ${failures}. Warnings: ${warnings}.`);
}
