import type { Command } from "commander";
import { withSettingFlags } from "../serve-commands.js";
import { act, addCommand } from "../session.js";

export function doctorCommand(program: Command): void {
  const description = "check this client's or node's set-up, and say how to cure each fault; give it the node's flags";
  withSettingFlags(addCommand(program, "doctor", description, "txco doctor --data /var/lib/txco")).action(
    act(async (session, flags: Record<string, unknown>) => (await import("./doctor.js")).doctor(session, flags)),
  );
}
