import type { RetainedKind } from "../../events/retention.js";
import { retentionInWords } from "../../stacks/access/retention.js";
import { type StoryLines, who } from "./line.js";

const nouns: Record<RetainedKind, readonly [one: string, many: string]> = {
  messages: ["message body", "message bodies"],
  notebooks: ["notebook entry's data", "notebook entries' data"],
  evidence: ["piece of evidence", "pieces of evidence"],
};

export const retentionLines = {
  SealedValuesExpired: ({ kind, retention, values }) =>
    `the retention of ${retentionInWords(retention)} ordered the erasure of ${values.length} ` +
    `${nouns[kind][values.length === 1 ? 0 : 1]}, from up to ${values.at(-1)?.since}`,
  PersonErased: ({ person }, { actor }) => `${who(actor)} erased the email and name of the person ${person}`,
  UserErased: ({ principal }, { actor }) => `${who(actor)} erased the email and name of ${principal}`,
} satisfies Partial<StoryLines>;
