import type { Command } from "commander";
import { usageError } from "./errors.js";

/** These tune a command and name nothing for it to act on, so a later one may override an alias's or a script's. */
const lastOneWins: ReadonlySet<string> = new Set(
  `admin-addr budget dialect display-name format grace grant-decide-timeout grant-refusal-window label last limit
  log-level placement reason run-grant-budget-default run-grant-budget-max run-grant-ttl-default run-grant-ttl-max tail
  timeout ttl unused-days web-addr web-trace-max`.split(/\s+/),
);

/** Commander keeps only the last value of a flag that is not a list. This makes a second value a usage error. */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options) {
    if (lastOneWins.has(option.name())) continue;
    const given = new Set<string | undefined>();
    command.on(`option:${option.name()}`, (value?: string) => {
      if (given.add(value).size === 1 || Array.isArray(command.getOptionValue(option.attributeName()))) return;
      // The values stay out of the message, since a store's URL can hold a password.
      throw usageError(`${option.long} takes one value, and was given two; run the command once for each`);
    });
  }
  command.commands.forEach(refuseRepeatedFlags);
}
