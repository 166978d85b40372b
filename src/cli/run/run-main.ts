// `txco run` starts every job, so it has an entry of its own that loads no other command.
import { carryOut } from "../program.js";
import { runCommands } from "./run-commands.js";

void carryOut([runCommands]);
