import { z } from "zod";

export const plannedChange = z.object({
  action: z.enum([
    "gain",
    "lose",
    "create_principal",
    "grant",
    "revoke",
    "set_pull",
    "declare_pull",
    "change_sandbox",
    "add_route",
    "remove_route",
    "move_principal",
    "add_role",
    "remove_role",
    "add_editor",
    "remove_editor",
    "add_member",
    "remove_member",
    "add_actor",
    "remove_actor",
    "change_actor",
    "add_issuer",
    "remove_issuer",
    "change_issuer",
    "add_stack",
    "change_stack",
    "remove_stack",
  ]),
  text: z.string().describe("The change as a sentence"),
  stack: z.string().optional(),
  principal: z.string().optional(),
  who: z.string().optional().describe("A person's handle, a group or a workload"),
  kind: z.string().optional(),
  name: z.string().optional(),
  secrets: z.array(z.string()).optional(),
  uses: z.array(z.string()).optional().describe("Secrets that a sandbox's network adds to requests"),
  capabilities: z.array(z.string()).optional(),
  through: z.enum(["entry", "group", "sandbox", "grant", "policy"]).optional(),
  drift: z
    .enum(["tightened", "loosened"])
    .optional()
    .describe("It undoes a change by hand. `tightened` needs --overwrite-drift"),
});
export type PlannedChange = z.infer<typeof plannedChange>;
