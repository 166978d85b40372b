import type { TeamMode } from "../../events/agents/teams.js";
import { cutOver } from "../../lifecycle/agmsg/cutover.js";
import { importInstall, type TeamImport, withdrawStaleClaims } from "../../lifecycle/agmsg/import.js";
import { installRoot } from "../../lifecycle/agmsg/install.js";
import { CliError } from "../io/errors.js";
import { type Column, progress } from "../io/output.js";
import { note, type Session } from "../session.js";
import { adminClient, hostOf } from "./connection.js";

const columns: Column<TeamImport>[] = [
  { header: "TEAM", value: (tally) => tally.team },
  { header: "NEW AGENTS", value: (tally) => tally.agents },
  { header: "NEW MESSAGES", value: (tally) => tally.messages },
  { header: "NEWLY READ", value: (tally) => tally.marked_read },
  { header: "PROBLEMS", value: (tally) => tally.problems.length },
];

function requireNoSeatAlone(): void {
  if (!process.env.TXCO_SEAT || process.env.TXCO_TOKEN) return;
  throw new CliError("forbidden", "this takes an admin, and a seat is not one; unset TXCO_SEAT, or set TXCO_TOKEN");
}

export async function importTeams(session: Session, _flags: object, folder: string): Promise<void> {
  requireNoSeatAlone();
  const source = { root: installRoot(folder), host: hostOf(session).id };
  const client = adminClient(session);
  const shown = progress("messages");
  let done = 0;
  const sent = (messages: number): void => {
    done += messages;
    shown.update(done);
  };
  const items = await importInstall(client, source, { sent }).finally(() => shown.end());
  await withdrawStaleClaims(client, source);
  await session.listResult({ count: items.length, items }, columns, "That install has no teams.");
  for (const { team, problems } of items) {
    for (const problem of problems) note(`txco: not imported, in the team ${team}: ${problem}`);
    if (problems.length > 0) process.exitCode = 1;
  }
}

export async function mode(session: Session, _flags: object, name: string, mode?: TeamMode): Promise<void> {
  const client = adminClient(session);
  const { count: _count, items: _items, ...team } = await client.call("agent/list", { team: name });
  if (mode === undefined) return session.record(team);
  requireNoSeatAlone();
  const cutsOver = mode === "typed" && (team.mode === "dormant" || team.mode === "preparing");
  session.record(
    await (cutsOver ? cutOver(client, hostOf(session), team) : client.call("agent/mode", { team: name, mode })),
  );
}
