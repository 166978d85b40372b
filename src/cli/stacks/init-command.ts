import type { Command } from "commander";
import { usageError } from "../io/errors.js";
import { pullOption } from "../secrets/secrets-commands.js";
import { act, addCommand, commaList } from "../session.js";
import type { InitOptions } from "./init.js";

function assignments(text: string, earlier: [string, string][] = []): [string, string][] {
  return [
    ...earlier,
    ...commaList(text).map((assignment): [string, string] => {
      const [, variable, secret] = /^([A-Za-z_]\w*)=(?:secret:)?([A-Za-z]\w*)$/.exec(assignment) ?? [];
      if (variable && secret) return [variable, secret];
      throw usageError("--env takes VARIABLE=SECRET_NAME, such as GH_TOKEN=GITHUB_PAT; the value is asked for next");
    }),
  ];
}

export function initCommand(program: Command): void {
  const description = "set up a stack that hands a program a secret, and print the command to try";
  addCommand(program, "init <stack>", description, "txco init release --env GH_TOKEN=GITHUB_PAT")
    .requiredOption(
      "--env <VAR=SECRET>",
      "a variable, and the name of the secret that fills it; repeatable",
      assignments,
    )
    .addOption(pullOption("which work may be handed the secrets (default: reviewed, unless one is open already)"))
    .option("--sandbox <name>", "the sandbox's name (default: the stack's)")
    .option("--principal <principal>", "who is granted the secrets (default: service:STACK)")
    .option("--dir <dir>", "the folder of stacks, or one that has or will have OPS", ".")
    .action(
      act(async (session, options: InitOptions, stack: string) =>
        (await import("./init.js")).init(session, stack, options),
      ),
    );
}
