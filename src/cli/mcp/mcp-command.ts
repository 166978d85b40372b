import type { Command } from "commander";
import { addCommand } from "../session.js";

export function mcpCommand(program: Command): void {
  const description = "from inside work that holds a run grant: offer it to an agent as MCP tools, on stdio";
  addCommand(program, "mcp", description, "txco run --allow crm --renew -- txco mcp").action(async () => {
    const { serveMcp } = await import("./server.js");
    await serveMcp();
  });
}
