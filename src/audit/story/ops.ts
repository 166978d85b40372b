import type { EventData } from "../../events/index.js";
import { type StoryLines, who, work } from "./line.js";

function ending({ outcome, exit }: EventData<"CommandExited">): string {
  if (outcome === "exited") return exit === -1 ? "was ended by a signal" : `exited with ${exit}`;
  if (outcome === "start_failed") return "could not be started";
  return outcome === "timeout" ? "was killed at its timeout" : "was killed as its run or node stopped";
}

export const opLines = {
  CommandStarted: ({ command_id, workspace, grant, isolated, ...holder }, { actor }) =>
    `${who(actor)} started the ${isolated ? "isolated " : ""}command ${command_id} in the workspace ${workspace}${grant ? ` as ${work({ ...holder, grant })}` : ""}`,
  CommandExited: (data) => `the command ${data.command_id} ${ending(data)} after ${data.duration_ms} ms`,
  NotebookAppended: ({ namespace, notebook, seq, entry_type }, { actor }) =>
    `${who(actor)} wrote entry ${seq} (${entry_type}) in the notebook ${notebook} of ${namespace}`,
} satisfies Partial<StoryLines>;
