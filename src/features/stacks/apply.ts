import { type Activated, activateStacks, storeFilePart } from "../../commands/stacks/activation.js";
import { stackFiles } from "../../commands/stacks/catalogue.js";
import { filePartCharsMax } from "../../events/stacks/files.js";
import { Refused } from "../../ledger/errors.js";
import { deploymentOf } from "../../projections/stacks.js";
import type { OpContext } from "../../runtime/op.js";
import { formatProblem, lintStacks, type StackFiles } from "../../stacks/index.js";
import { contentHash, manifestOf } from "../../stacks/manifest.js";
import type { KnownOps } from "../../stacks/op-options.js";
import { refusePastedSecrets } from "./pasted-secrets.js";

const problemsShownMax = 20;
const partsInFlightMax = 256;
const attemptsMax = 8;

export type Stacks = Record<string, StackFiles>;

interface Application {
  readonly stacks: Stacks;
  readonly prune: boolean;
}

type Applied = Activated & { warnings: string[] };

/** Checks the stacks, stores their files, and activates all of them or none. */
export async function applyStacks(context: OpContext, application: Application, knownOps: KnownOps): Promise<Applied> {
  for (let attempt = 1; ; attempt += 1) {
    try {
      return await applyOnce(context, application, knownOps);
    } catch (error) {
      // Another apply got there first, so the stacks are checked again beside the ones that it left.
      const overtaken = error instanceof Refused && error.code === "conflict";
      if (!overtaken || attempt === attemptsMax) throw error;
    }
  }
}

async function applyOnce(context: OpContext, { stacks, prune }: Application, knownOps: KnownOps): Promise<Applied> {
  const { basedOn, kept } = await context.read((state) => {
    const deployment = deploymentOf(state);
    const staying = prune ? [] : deployment.stacks.filter(({ name }) => !Object.hasOwn(stacks, name));
    const files = staying.map(({ name, manifest }) => [name, stackFiles(state, manifest)] as const);
    return { basedOn: deployment.position, kept: Object.fromEntries(files) };
  });

  // This comes before lint, whose messages may quote a few characters of a file.
  await refusePastedSecrets(context.tenant, stacks);
  const problems = lintStacks({ ...kept, ...stacks }, knownOps);
  const errors = problems.filter(({ severity }) => severity === "error").slice(0, problemsShownMax);
  if (errors.length > 0)
    throw new Refused("invalid_arg", `nothing was applied: ${errors.map(formatProblem).join("; ")}`);

  const manifests = Object.entries(stacks).map(([name, files]) => ({ name, text: manifestOf(files) }));
  await storeFiles(context, [...Object.values(stacks).flatMap(Object.values), ...manifests.map(({ text }) => text)]);
  const versions = manifests.map(({ name, text }) => ({ name, manifest: contentHash(text) }));
  const activated = await context.submit(activateStacks({ basedOn, stacks: versions, prune }));
  const applied = problems.filter(({ file }) => Object.keys(stacks).some((name) => file.startsWith(`${name}/`)));
  return { ...activated, warnings: applied.map(formatProblem) };
}

async function storeFiles(context: OpContext, texts: readonly string[]): Promise<void> {
  const parts = [...new Set(texts)].flatMap((text) => {
    const whole = { hash: contentHash(text), parts: Math.max(1, Math.ceil(text.length / filePartCharsMax)) };
    return Array.from({ length: whole.parts }, (_, part) => ({
      ...whole,
      part,
      text: text.slice(part * filePartCharsMax, (part + 1) * filePartCharsMax),
    }));
  });
  while (parts.length > 0) {
    await Promise.all(parts.splice(0, partsInFlightMax).map((part) => context.submit(storeFilePart(part))));
  }
}
