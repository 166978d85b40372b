import type { JsonSchemaType } from "@modelcontextprotocol/server";
import type { Access } from "../../features/capabilities/access-route.js";
import { reasonDescription } from "./approvals.js";

type Capability = Access["capabilities"][number];

/** Model APIs refuse any other name for a tool or a field, and then the whole list with it. */
const acceptedName = /^[\w-]{1,64}$/;
const fixedTools = ["list_access", "call_capability", "http_request", "wait_for_approval"];

/** Not `reason`, which many capabilities take as input. */
const reasonField = "approval_reason";

/** The tool of each capability that can have one of its own, by the capability's name. */
export function toolNames(capabilities: readonly Capability[]): Map<string, string> {
  const wanted = capabilities.map(({ name }) => [name, name.replaceAll(".", "_")] as const);
  const all = [...fixedTools, ...wanted.map(([, tool]) => tool)];
  return new Map(wanted.filter(([, tool]) => acceptedName.test(tool) && all.indexOf(tool) === all.lastIndexOf(tool)));
}

function fieldsInWords(fields: [string, Capability["input"][string]][]): string {
  return fields.map(([name, { description }]) => (description ? `${name} (${description})` : name)).join(", ");
}

export function describeTool({ name, description, input, output }: Capability): string {
  const unlisted = Object.entries(input).filter(([field]) => !acceptedName.test(field));
  const answers = typeof output === "object" ? fieldsInWords(Object.entries(output)) : output;
  return [
    description ?? `Calls the capability ${name}.`,
    unlisted.length > 0 && `It also takes: ${fieldsInWords(unlisted)}`,
    answers && `It answers: ${answers}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** A capability declares no types, so its fields take any JSON, and other fields pass too. */
export function inputSchemaOf({ input }: Capability): JsonSchemaType {
  const fields = Object.entries(input).filter(([field]) => acceptedName.test(field));
  const required = fields.flatMap(([field, declared]) => (declared.required ? field : []));
  return {
    type: "object",
    properties: {
      [reasonField]: { type: "string", description: reasonDescription },
      ...Object.fromEntries(fields.map(([field, { description }]) => [field, description ? { description } : {}])),
    },
    ...(required.length > 0 && { required }),
    additionalProperties: true,
  };
}

/** Takes the reason out of a tool's arguments, since an approval is bound to the input and a model rewords reasons. */
export function callOf(capability: Capability, given: Record<string, unknown>): { input: object; reason?: string } {
  const { [reasonField]: reason, ...input } = given;
  return typeof reason === "string" && !(reasonField in capability.input) ? { input, reason } : { input: given };
}
