import * as z from "zod";
import { count, event } from "./fields.js";
import { idOf, principalName, runName, workspaceName } from "./names.js";

const ofCommand = {
  command_id: idOf("cmd"),
  workspace: workspaceName,
  grant: idOf("rgr").optional(),
  principal: principalName.optional(),
  run: runName.optional(),
};

export const workspaceEvents = {
  CommandStarted: event("A rule is starting a command. What the command opens itself carries this `token_id`.", {
    ...ofCommand,
    token_id: idOf("rtk").optional(),
    isolated: z.literal(true).optional(),
  }),
  CommandExited: event("The command is over. `exit` is its status if it ended by itself, and -1 after a signal.", {
    ...ofCommand,
    outcome: z.enum(["exited", "timeout", "stopped", "start_failed"]),
    exit: z.int().min(-1).max(255).optional(),
    duration_ms: count,
  }),
};
