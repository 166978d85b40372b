import type { Command } from "commander";
import { act, addCommand } from "../session.js";
import { whoami } from "./whoami.js";

export function loginCommands(program: Command): void {
  addCommand(program, "whoami", "say who you are to the chassis, and what you may run", "txco whoami").action(
    act(whoami),
  );
}
