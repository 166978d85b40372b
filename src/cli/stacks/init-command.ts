import { type Command, Option } from "commander";
import { usageError } from "../io/errors.js";
import { dialectOption, pullOption } from "../secrets/inputs.js";
import { act, addCommand, commaList, type Session } from "../session.js";
import type { InitOptions } from "./init.js";
import type { FromOptions } from "./init-from.js";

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

type Options = Partial<InitOptions & FromOptions> & { dir: string };

async function init(session: Session, { env, from, ...options }: Options, stack: string): Promise<void> {
  if (from !== undefined) return (await import("./init-from.js")).initFrom(session, stack, { ...options, from });
  if (env !== undefined) return (await import("./init.js")).init(session, stack, { ...options, env });
  throw usageError("give a .env file with --from FILE, or one secret with --env VAR=SECRET");
}

export function initCommand(program: Command): void {
  const description = "set up a stack that hands a program its secrets, and print the command to try";
  const withFile = (flags: string, meaning: string): Option =>
    new Option(flags, `with --from: ${meaning}`).argParser(commaList).conflicts("env");
  addCommand(program, "init <stack>", description, "txco init api-staging --from .env --plain PORT --group platform")
    .addOption(new Option("--from <file>", "take every variable of a .env file (- for stdin)").conflicts("env"))
    .addOption(withFile("--plain <A,B>", "the variables that are no secret; they go in the sandbox's file"))
    .addOption(withFile("--person <handles>", "people who may run it"))
    .addOption(withFile("--group <names>", "groups of TENANT.yaml that may run it"))
    .addOption(dialectOption().conflicts("env"))
    .option("--env <VAR=SECRET>", "a variable, and the name of the secret that fills it; repeatable", assignments)
    .addOption(
      pullOption(
        "which work may be handed the secrets (default: any with --from; with --env, reviewed unless one is open already)",
      ),
    )
    .option("--sandbox <name>", "the sandbox's name (default: app with --from; with --env, the stack's)")
    .option("--principal <principal>", "who is granted the secrets (default: service:STACK)")
    .option("--dir <dir>", "the folder of stacks, or one that has or will have OPS", ".")
    .action(act(init));
}
