import * as z from "zod";
import type { DeclaredCapability } from "../../commands/stacks/catalogue.js";

const fields = z.record(z.string(), z.object({ description: z.string().optional(), required: z.boolean().optional() }));

export const capability = z.object({
  name: z.string(),
  stack: z.string(),
  description: z.string().optional(),
  input: fields,
  output: z.union([z.string(), fields]).optional(),
  timeout: z.number().optional(),
});
export type CapabilityView = z.infer<typeof capability>;

export function capabilityView({
  name,
  stack,
  description,
  input,
  output,
  timeoutMs,
}: DeclaredCapability): CapabilityView {
  return { name, stack, description, input, output, timeout: timeoutMs };
}
