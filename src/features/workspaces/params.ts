import * as z from "zod";
import { sandboxesPerGrantMax } from "../../events/grants/grants.js";
import { idOf, sandboxName, variableName, workspaceName } from "../../events/names.js";
import { oneOrMore } from "../../runtime/shapes.js";
import { timeoutParam } from "../../runtime/time-limit.js";
import { secretReferences } from "../secrets/rule-secrets.js";

const noNul = z.string().refine((text) => !text.includes("\0"), "must not hold a NUL character");

/** A missing path is null, which rules read as the empty string. */
const word = z
  .union([z.string(), z.number(), z.boolean(), z.null()], { error: "must be a string, a number or a boolean" })
  .transform((value) => String(value ?? ""))
  .pipe(noNul);

export const execParams = z
  .strictObject({
    command: noNul.min(1, "must not be empty").nullish(),
    args: z.array(word, "must be a list: the program, then its arguments").min(1, "must name a program").nullish(),
    stdin: z.unknown().optional(),
    cwd: noNul.nullish(),
    env: z.record(variableName, word).nullish(),
    secrets: z.strictObject({ env: secretReferences(variableName).optional() }).optional(),
    grant: idOf("rgr").nullish(),
    sandbox: oneOrMore(sandboxName, sandboxesPerGrantMax).nullish(),
    workspace: workspaceName.nullish(),
    timeout: timeoutParam,
  })
  .refine(({ command, args }) => Boolean(command) !== Boolean(args), "give exactly one of command and args")
  .refine(({ grant, sandbox }) => Boolean(grant) || !sandbox, {
    path: ["sandbox"],
    error: "needs grant, the id of a run grant that names it",
  });

export type ExecParams = z.output<typeof execParams>;
