import { closeSync, readFileSync } from "node:fs";
import { Masker } from "../../masking/index.js";
import { openingIn, parseAnswer } from "../../sandbox-cli/opening.js";
import { grantVariables } from "../../sandbox-cli/shell.js";
import { caller } from "../io/caller.js";
import { usageError } from "../io/errors.js";
import { endingSignals } from "../io/signals.js";
import { variablesWithout } from "../io/withheld.js";
import { runChild } from "./child.js";
import { withFiles } from "./files.js";
import type { Ending } from "./job.js";

export interface ParentFlags {
  /** The descriptor on which the launcher left what it opened. */
  opening: number;
  dir: string;
}

/** The rest of `txco sandbox` when there are files, which last only as long as a process holds them. */
export function runAsParent({ opening: descriptor, dir }: ParentFlags, argv: string[]): Promise<Ending> {
  const opening = openingIn(parseAnswer(readFileSync(`/proc/self/fd/${descriptor}`)));
  if (opening === undefined) throw usageError("only `txco sandbox` starts this command");
  closeSync(descriptor);
  caller.descriptors = caller.descriptors.filter((each) => each !== descriptor);

  // The program gets these, and this process has to outlive them to remove the files.
  for (const signal of endingSignals()) process.on(signal, () => {});
  const env = variablesWithout(new RegExp(`^(${grantVariables.join("|")})$`));
  // Whoever started the work masks what leaves it. Inside it, one program may pipe a secret to the next.
  return withFiles(opening, { dir }, (exactEnv) => runChild({ argv, env, exactEnv, masker: new Masker([]) }));
}
