import { Argument, type Command, Option } from "commander";
import { seconds } from "../io/durations.js";
import { withRunFlags } from "../run/run-commands.js";
import { act, addCommand, addListCommand, number, type Session } from "../session.js";

type Handler<Flags, Args extends unknown[]> = (session: Session, flags: Flags, ...args: Args) => Promise<void>;

/** Loads a handler's module only when its command runs. */
function lazily<Flags, Args extends unknown[]>(load: () => Promise<Handler<Flags, Args>>): ReturnType<typeof act> {
  return act(async (session, flags: Flags, ...args: Args) => (await load())(session, flags, ...args));
}

const roster = () => import("./roster.js");
const mail = () => import("./mail.js");
const migration = () => import("./migration.js");

const asOption = (): Option => new Option("--as <name>", "which of the seat's names in the team to act as");
const spawnOption = (): Option => new Option("--spawn <id>", "which worker, if several on this host have the name");

function withWorkplace(command: Command): Command {
  return command
    .option("--type <type>", "what kind of agent it is, such as codex", "agent")
    .option("--project <dir>", "the folder that it works in (default: this one)");
}

function dataCommands(agent: Command): void {
  const join = addCommand(
    agent,
    "join <team> <name>",
    "give a seat a name in a team",
    "txco agent join crew lead --seat-out lead.seat",
  );
  withWorkplace(join)
    .option("--seat-out <file>", "where to keep the seat; a seat that is already there gains the name")
    .action(lazily(async () => (await roster()).join));

  addCommand(agent, "leave <team>", "give up a name, and with it the control of its workers", "txco agent leave crew")
    .addOption(asOption())
    .action(lazily(async () => (await roster()).leave));

  addListCommand(agent, "list [team]", "list a team's agents, or the teams", "txco agent list crew")
    .option("--all", "also the names that nobody holds any more")
    .action(lazily(async () => (await roster()).list));

  addCommand(
    agent,
    "send <team> <to> <body>",
    "send a message; the body - is read from stdin",
    'txco agent send crew builder "run the tests"',
  )
    .addOption(asOption())
    // A body may start with a dash, as a list does.
    .allowUnknownOption()
    .action(lazily(async () => (await mail()).send));

  addListCommand(agent, "inbox <team>", "print the unread messages, and mark them read", "txco agent inbox crew")
    .addOption(asOption())
    .option("--quiet", "print nothing if there are none")
    .action(lazily(async () => (await mail()).inbox));

  addListCommand(
    agent,
    "history <team> [name]",
    "print the latest messages, oldest first",
    "txco agent history crew --limit 50",
  )
    .option("--limit <n>", "how many", number, 20)
    .action(lazily(async () => (await mail()).history));

  addCommand(
    agent,
    "watch <team> [name]",
    "print messages as they come: to all of the seat's names, or exclusively to one",
    "txco agent watch crew lead",
  )
    .addOption(asOption())
    .action(lazily(async () => (await mail()).watch));
}

function lifecycleCommands(agent: Command): void {
  const placement = new Option("--placement <kind>", "where it runs")
    .choices(["process", "tmux", "herdr"])
    .default("process");
  const spawn = addCommand(
    agent,
    "spawn <team> <name> [program...]",
    "start a worker that this seat controls",
    "txco agent spawn crew builder --placement tmux -- codex",
  )
    .usage("[options] <team> <name> -- PROGRAM [ARGUMENT...]")
    .addOption(asOption())
    .addOption(placement)
    .option("--tmux-socket <path>", "the tmux server to use (default: the one that you are in, or tmux's own)")
    .option("--window", "inside tmux, open a window instead of splitting the pane")
    .option("--grace <duration>", "how long it gets between TERM and KILL", seconds, 5)
    .option("--allow-remote", "obey a despawn that this seat submits from another host");
  withRunFlags(
    withWorkplace(spawn).option("--principal <principal>", "whose work it is, to run it under a run grant"),
  ).action(lazily(async () => (await import("./spawn.js")).spawn));

  addCommand(agent, "despawn <team> <name>", "have a worker's watcher tear it down", "txco agent despawn crew builder")
    .addOption(asOption())
    .option("--timeout <duration>", "when the control expires, if its teardown has not begun", seconds, 30)
    .option("--generation <n>", "the generation to end (default: the current one)", number)
    .option("--replay-key <key>", "makes it safe to repeat: the same key answers with the first result")
    .option("--force", "submit no control, and tear it down from here; only on the worker's own host")
    .addOption(spawnOption())
    .action(lazily(async () => (await import("./despawn.js")).despawn));

  addCommand(
    agent,
    "status <team> <name>",
    "show an agent, its placement and its controls",
    "txco agent status crew builder",
  )
    .option("--limit <n>", "how many controls and generations (default: 20)", number)
    .action(lazily(async () => (await roster()).status));

  addCommand(
    agent,
    "recover <team> <name>",
    "on a worker's own host: record its end, finish its teardown, or watch it again",
    "txco agent recover crew builder",
  )
    .addOption(spawnOption())
    .action(lazily(async () => (await import("./recover.js")).recover));
}

export function agentCommands(program: Command): void {
  const agent = addCommand(
    program,
    "agent",
    "run teams of agents that message each other",
    "txco agent join crew lead --seat-out lead.seat",
  );
  dataCommands(agent);
  lifecycleCommands(agent);

  addListCommand(
    agent,
    "import <dir>",
    "copy the rosters and messages of an agmsg install",
    "txco agent import ~/.agents/skills/agmsg",
  ).action(lazily(async () => (await migration()).importTeams));

  addCommand(
    agent,
    "mode <team>",
    "show or change whether a team takes spawns and controls",
    "txco agent mode crew typed",
  )
    .addArgument(new Argument("[mode]").choices(["dormant", "preparing", "typed", "maintenance"]))
    .action(lazily(async () => (await migration()).mode));
}
