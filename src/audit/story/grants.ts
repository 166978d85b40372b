import { grantedInWords } from "../../commands/access/changes.js";
import type { EventData, LedgerEvent } from "../../events/index.js";
import { because, type StoryLines, who, work } from "./line.js";

function minted(data: EventData<"RunGrantMinted">, { actor }: Pick<LedgerEvent, "actor">): string {
  const how = data.parent === undefined ? `minted ${data.grant}` : `narrowed ${data.parent} to ${data.grant}`;
  const terms = `generation ${data.generation}, ${data.node_class} node, budget ${data.budget}, until ${data.expires_at}${data.isolated ? "; isolated, its launcher says" : ""}`;
  return `${who(actor)} ${how} for ${work(data)}: may open ${data.allow.join(", ")}; ${terms}${data.entry ? `; admitted by ${data.entry}` : ""}`;
}

function suspected({ principal, secret, credential, minted_by }: EventData<"BulkRevocationStarted">): string {
  if (principal !== undefined) return `of ${principal}`;
  if (secret !== undefined) return `that names the secret ${secret}`;
  return credential === undefined ? `that ${minted_by} minted` : `that ${credential} minted or holds a token for`;
}

export const grantLines = {
  StandingGrantPut: (data, { actor }) =>
    `${who(actor)} granted ${data.principal} ${grantedInWords(data)}${because(data.reason)}`,
  StandingGrantRevoked: (data, { actor }) =>
    `${who(actor)} took ${grantedInWords(data)} from ${data.principal}${because(data.reason)}`,
  RunGrantMinted: minted,
  RunGrantNarrowed: minted,
  MintRefused: ({ principal, run, allow, code }, { actor }) =>
    `${who(actor)} ${code === "approval_required" ? "had to wait for" : "was refused"} a run grant for ${principal} (run ${run}) to open ${allow.join(", ")}: ${code}`,
  RunGrantClosed: (data, { actor }) => `${who(actor)} closed ${data.grant} of ${work(data)}${because(data.reason)}`,
  RunGrantRevoked(data, { actor }): string {
    if (actor.kind === "run" && data.revocation)
      return `${data.grant} of ${work(data)} was revoked by ${data.revocation}`;
    const why = data.cause
      ? ", since no entry admits whoever minted it any more"
      : data.through && `, with ${data.through}`;
    return `${who(actor)} revoked ${data.grant} of ${work(data)}${why ?? ""}`;
  },
  BulkRevocationStarted: (data, { actor }) =>
    `${who(actor)} began ${data.revocation}, which revokes every live run grant ${suspected(data)}`,
  BulkRevocationFinished: ({ revocation }) => `every run grant that ${revocation} revokes has ended`,
  RunGrantExpired: (data) => `${data.grant} of ${work(data)} expired`,
  TokenIssued: (data, { actor }) =>
    `${who(actor)} handed ${data.grant} to ${data.purpose === "exec" ? "a command of " : ""}${work(data)}`,
} satisfies Partial<StoryLines>;
