import type { Command } from "commander";
import type { Standpoint } from "../../audit/answers.js";
import { note } from "../session.js";

const flags = {
  secret: ["--secret <name>", "only this secret"],
  capability: ["--capability <name>", "only this capability"],
  lease: ["--lease <source>", "only the leases of this source"],
  principal: ["--principal <principal>", "only this principal"],
  run: ["--run <run>", "only this run and its descendants"],
  grant: ["--grant <id>", "only this grant, its renewals and their descendants"],
  credential: ["--credential <id>", "only what this credential had a hand in"],
  person: ["--person <person>", "only what this person had a hand in, by handle or email"],
  stack: ["--stack <stack>", "only this stack and its slots"],
  rule: ["--rule <stack/file>", "only what this rule had a hand in"],
  from: ["--from <time>", "from this time (2026-03-02T10:00:00Z, 2026-03-02, or an age such as 2h) or @POSITION"],
  to: ["--to <time>", "up to this time or @POSITION; it covers its whole last second, minute or day"],
  at: ["--at <time>", "as the ledger stood at this time or @POSITION (default: now)"],
} as const;

/** The options that `filtering` adds, which are also the ops' params. */
export type Filters<Name extends keyof typeof flags> = { [Each in Name]?: string };

export function filtering(command: Command, ...names: (keyof typeof flags)[]): Command {
  for (const name of names) command.option(flags[name][0], flags[name][1]);
  return command;
}

export function warnOfClock({ clock_went_backwards }: Standpoint): void {
  if (!clock_went_backwards) return;
  note("A clock went backwards in this part of the ledger, so times are out of order; @POSITION is exact.");
}

export function noteStandpoint(answer: Standpoint): void {
  note(answer.position < 0 ? "That is before the ledger began." : `As of position ${answer.position}.`);
  warnOfClock(answer);
}
