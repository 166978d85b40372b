import { type Command, InvalidArgumentError } from "commander";
import { seconds } from "../io/durations.js";

export interface WaitFlags {
  /** In seconds. */
  wait?: number | undefined;
  reason?: string | undefined;
}

function waitSeconds(text: string): number {
  const given = seconds(text);
  if (given < 0) throw new InvalidArgumentError("It must not be negative.");
  return given;
}

/** Adds what every command takes whose request people may have to approve. */
export function withWaitFlags(command: Command): Command {
  return command
    .option("--wait <duration>", "if people must approve it, wait this long for them, such as 30m", waitSeconds)
    .option("--reason <text>", "why you ask, for the approvers");
}
