import { z } from "zod";
import {
  capabilityName,
  type Sandbox,
  sandboxCapabilitiesMax,
  sandboxVariablesMax,
  secretName,
  variableName,
} from "../events/names.js";
import { shellOwned } from "../sandbox-cli/shell.js";
import { byteOrder } from "./problems.js";
import { description, onlyKeys } from "./yaml-shapes.js";

const descriptionBytesMax = 256;
const referencePrefix = "secret:";

const variable = variableName
  .refine((name) => !name.startsWith("TXCO_"), "starts with TXCO_, as only the chassis's own do; rename it")
  .refine((name) => !shellOwned.has(name), "shells keep for themselves; rename it");

const expectedReference =
  "must be secret:NAME, where NAME is a letter, then letters, digits and _; store the value itself with `txco secrets set NAME`";

const reference = z
  .string(expectedReference)
  .startsWith(referencePrefix, expectedReference)
  .transform((written) => written.slice(referencePrefix.length))
  .refine((name) => secretName.safeParse(name).success, expectedReference);

const env = z
  .record(variable, reference, "must hold indented lines such as `GH_TOKEN: secret:GITHUB_PAT`")
  .refine((all) => Object.keys(all).length <= sandboxVariablesMax, `must set at most ${sandboxVariablesMax} variables`);

const capabilities = z
  .array(capabilityName, "must be a list, such as [crm.lookup, mail.send]")
  .max(sandboxCapabilitiesMax, { error: `must name at most ${sandboxCapabilitiesMax}`, abort: true })
  .superRefine((names, context) => {
    names.forEach((name, index) => {
      if (names.indexOf(name) < index)
        context.addIssue({ code: "custom", path: [index], message: "is repeated; keep one" });
    });
  });

export const sandboxFile: z.ZodType<Omit<Sandbox, "name">> = z
  .strictObject(
    { description: description(descriptionBytesMax), env: env.nullish(), capabilities: capabilities.nullish() },
    onlyKeys("description, env and capabilities"),
  )
  .refine((file) => Object.keys(file.env ?? {}).length > 0 || Boolean(file.capabilities?.length), {
    error: "gives nothing; set a variable under env, or name a capability under capabilities",
    when: (file) => file.issues.length === 0,
  })
  .transform((file) => ({
    env: Object.entries(file.env ?? {})
      .map(([name, secret]) => ({ variable: name, secret }))
      .sort((a, b) => byteOrder(a.variable, b.variable)),
    capabilities: file.capabilities ?? [],
  }));
