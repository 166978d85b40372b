// Writes docs/reference/events.md from the event schemas. With --print, it prints the page instead.
import { writeFileSync } from "node:fs";
import { z } from "zod";
import { eventSchemas } from "../dist/events/index.js";

const head = `# Events

\`npm run docs\` writes this page from the schemas in \`src/events\`.

An event is one line of UTF-8 JSON, and is never changed. Its fields:

| Field | Holds |
|---|---|
| \`v\` | The format's version: 1 |
| \`id\` | A random UUID |
| \`tenant\` | Whose ledger it is in |
| \`position\` | Its place, from 0. This is the order of events, and its leaf index in the Merkle tree |
| \`at\` | The writing node's wall clock, in UTC |
| \`type\` | One of the types below |
| \`rid\` | The request that caused it. \`txco trace RID\` shows them together |
| \`actor\` | Who caused it: a \`kind\`, and where they apply an \`id\`, a \`stack\`, a \`rule\`, a \`person\`, and for a \`_grant\` rule the grant and token that it is \`judging\` |
| \`data\` | The type's own fields, and no others. \`?\` marks one that may be absent |

No event holds a secret. A *sealed value* is \`{id, keys, mac}\`: the id of an encrypted value kept beside the ledger,
where it can be erased, with its fingerprint. A *fingerprint* is \`{keys, mac}\`: a keyed hash, and the key set that made it.
`;

function fieldsOf({ properties, required = [] }) {
  return Object.entries(properties).map(([name, field]) => [required.includes(name) ? name : `${name}?`, field]);
}

function describe(field) {
  const choices = field.anyOf ?? field.oneOf;
  if (choices) return [...new Set(choices.map(describe))].join(" or ");
  if (field.enum || "const" in field) return (field.enum ?? [field.const]).map((value) => `\`${value}\``).join(", ");
  if (field.type === "array") return `list of ${describe(field.items)}`;
  if (field.properties?.mac) return field.properties.id ? "sealed value" : "fingerprint";
  if (field.properties) {
    const inner = fieldsOf(field).map(([name, value]) => `\`${name}\`: ${describe(value)}`);
    return `{${inner.join("; ")}}`;
  }
  const prefix = /^\^([a-z]+_)\[A-Za-z0-9\]\+\$$/.exec(field.pattern ?? "")?.[1];
  return prefix ? `\`${prefix}\` id` : field.type;
}

function section([type, schema]) {
  const rows = fieldsOf(z.toJSONSchema(schema)).map(([name, field]) => `| \`${name}\` | ${describe(field)} |\n`);
  return `## ${type}\n\n${schema.description}\n${rows.length > 0 ? `\n| Field | Type |\n|---|---|\n${rows.join("")}` : ""}`;
}

const page = [head, ...Object.entries(eventSchemas).map(section)].join("\n");
if (process.argv.includes("--print")) process.stdout.write(page);
else writeFileSync(new URL("../docs/reference/events.md", import.meta.url), page);
