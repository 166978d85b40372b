import writeFileAtomic from "write-file-atomic";
import * as z from "zod";
import { stackLimits } from "../../stacks/limits.js";
import { parseJsonAs } from "../../system/parse-json.js";
import { CliError } from "../io/errors.js";
import { write } from "../io/output.js";
import { readBounded } from "../io/secret-input.js";
import { note, type Session } from "../session.js";
import { planAsMarkdown, planAsText } from "./plan-page.js";
import { checkedFolder, notYetShown } from "./stack-check.js";

/** JSON escapes can double a file's size, and the changes are listed beside the files. */
const planFileBytesMax = 8 * stackLimits.totalBytesMax;

/** All that `apply --plan` needs, so that it applies the reviewed files whatever the folder holds by then. */
const planFile = z.object({
  txco_plan: z.literal(1),
  tenant: z.string(),
  digest: z.string(),
  prune: z.boolean(),
  stacks: z.record(z.string(), z.record(z.string(), z.string())),
});
type PlanFile = z.infer<typeof planFile>;

export interface PlanOptions {
  prune?: boolean;
  out?: string;
  check?: boolean;
  format?: "text" | "markdown" | "json";
}

export async function plan(session: Session, dir: string, options: PlanOptions): Promise<void> {
  const { prune = false, out, check, format } = options;
  const { stacks } = checkedFolder(dir);
  const { client } = session;
  const planned = await client.call("stack/plan", { stacks, prune });
  if (out !== undefined) {
    const file: PlanFile = { txco_plan: 1, tenant: client.tenant, digest: planned.digest, prune, stacks };
    const changes = planned.changes.map(({ text }) => text);
    await writeFileAtomic(out, `${JSON.stringify({ changes, ...file }, undefined, 2)}\n`).catch((error: Error) => {
      throw new CliError("output_failed", `could not write the plan to ${out}: ${error.message}`);
    });
  }
  if (session.json) session.record(planned);
  else if (format === "markdown") await write(planAsMarkdown(planned, client.tenant));
  else await write(planAsText({ ...planned, warnings: notYetShown(planned.warnings) }));
  if (out !== undefined && !session.json) note(`Apply just this with: txco apply --plan ${out}`);
  if (check && planned.changes.length > 0) process.exitCode = 1;
}

/** The params of `stack/apply` that a plan's file stands for. */
export async function readPlan(
  path: string,
  tenant: string,
): Promise<Pick<PlanFile, "stacks" | "prune"> & { plan: string }> {
  const bytes = await readBounded(path, planFileBytesMax).catch((error: Error) => {
    throw new CliError("invalid_arg", `could not read the plan: ${error.message}`);
  });
  const file = parseJsonAs(planFile, new TextDecoder().decode(bytes));
  if (file === undefined)
    throw new CliError("invalid_arg", `${path} is not a plan; make one with: txco plan --out FILE`);
  if (file.tenant !== tenant)
    throw new CliError("invalid_arg", `${path} is a plan for the tenant ${file.tenant}, not for ${tenant}`);
  return { stacks: file.stacks, prune: file.prune, plan: file.digest };
}
