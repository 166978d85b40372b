import type { Command } from "commander";
import { usageError } from "../io/errors.js";
import { type AsStack, stackOption } from "../io/stack-flag.js";
import { act, addCommand, type Session } from "../session.js";
import { printWithWarnings } from "../warnings.js";

interface UserOptions extends AsStack {
  email?: string;
  id?: string;
}

interface CreateOptions extends UserOptions {
  displayName?: string;
  verified?: boolean;
}

function onlyName(...given: (string | undefined)[]): string | undefined {
  const [name, other] = new Set(given.filter((each) => each !== undefined));
  if (other !== undefined) throw usageError("name one user: as the argument, with --email or with --id");
  return name;
}

/** A user is named by email or id, as an argument or with a flag. The principal's form of the id will do. */
function who({ email, id }: UserOptions, argument: string | undefined): { email: string } | { id: string } {
  const name = onlyName(argument, email, id);
  if (name === undefined) throw usageError("name the user by email or by id");
  return name.includes("@") ? { email: name } : { id: name.replace(/^user:/, "") };
}

function setDisabled(disabled: boolean): ReturnType<typeof act> {
  return act(async (session: Session, options: UserOptions, argument?: string) => {
    const { id } = await session.client.call("user/get", who(options, argument), { stack: options.stack });
    session.record(await session.client.call("user/disable", { id, disabled }, { stack: options.stack }));
  });
}

export function userCommands(program: Command): void {
  const user = addCommand(program, "user", "manage principals who are people", "txco user get oncall@example.com");
  const add = (verb: string, description: string): Command =>
    addCommand(user, `${verb} [user]`, description, `txco user ${verb} oncall@example.com --stack web`)
      .addOption(stackOption())
      .option("--email <address>", "the user's email, instead of the argument");
  const addById = (verb: string, description: string): Command =>
    add(verb, description).option("--id <id>", "the user's id, instead of the argument");

  add("create", "make a user; the same email gives the same user")
    .option("--display-name <name>", "the name to show")
    .option("--verified", "the email is known to be theirs")
    .action(
      act(async (session, options: CreateOptions, argument?: string) => {
        const { stack, displayName: display_name, verified } = options;
        const email = onlyName(argument, options.email);
        if (email === undefined) throw usageError("give the user's email");
        session.record(await session.client.call("user/create", { email, display_name, verified }, { stack }));
      }),
    );
  addById("get", "show a user").action(
    act(async (session, options: UserOptions, argument?: string) =>
      session.record(await session.client.call("user/get", who(options, argument), { stack: options.stack })),
    ),
  );
  addById("disable", "make a user hold nothing, without revoking anything").action(setDisabled(true));
  addById("erase", "erase a user's email and name for good").action(
    act(async (session, { stack, ...options }: UserOptions, argument?: string) => {
      const { id } = await session.client.call("user/get", who(options, argument), { stack });
      printWithWarnings(session, await session.client.call("user/erase", { id }, { stack }));
    }),
  );
  addById("enable", "give a disabled user their grants back").action(setDisabled(false));
}
