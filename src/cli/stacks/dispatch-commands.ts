import type { Command } from "commander";
import { inputFlag, readJsonInput } from "../io/json-input.js";
import { printJson } from "../io/output.js";
import { act, addCommand } from "../session.js";

export function dispatchCommand(program: Command): void {
  const example = `txco dispatch release --input '{"_setup": true}'`;
  addCommand(program, "dispatch <stack>", "run a stack, and print its final envelope as JSON", example)
    .option(...inputFlag)
    .action(
      act(async (session, options: { input?: string }, stack: string) => {
        const input = await readJsonInput(options.input);
        printJson(await session.client.call("stack/dispatch", { stack, input }));
      }),
    );
}
