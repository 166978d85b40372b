import type { DenialCause } from "../../events/identity/credentials.js";
import { tenantStackName } from "../../events/names.js";
import { tenantPath } from "../../stacks/layout.js";
import { plural } from "../../wording/counts.js";
import { because, type StoryLines, secretLabel, who } from "./line.js";

export const denialInWords: Record<DenialCause, string> = {
  revoked: "the credential had been revoked",
  expired: "the credential had expired",
  other_tenant: "it was used on another tenant",
  issuer_removed: "the issuer of its sign-in was no longer trusted",
  role: "its role may not do that",
  other_stack: "that is another stack's to do",
  not_its_own: "that is outside the credential's terms",
  tenant_suspended: "the tenant was suspended",
};

const refusedVoteInWords: Partial<Record<DenialCause, string>> = {
  role: "its policies take no vote from that credential",
  not_its_own: "they had a part in asking for it",
};

function stackLabel(name: string): string {
  return name === tenantStackName ? tenantPath : name;
}

export const administrationLines = {
  LedgerCreated: ({ ledger }) => `the ledger ${ledger} began`,
  SealedValuesErased: ({ values }) => `the chassis erased ${values.length} of its sealed values`,
  TenantCreated: ({ name }, { actor }) => `${who(actor)} created the tenant ${name}`,
  TenantSuspended: ({ reason }, { actor }) => `${who(actor)} suspended the tenant${because(reason)}`,
  TenantResumed: (_data, { actor }) => `${who(actor)} resumed the tenant`,
  NodeStarted: ({ host, version }, { actor }) => `the node ${actor.id} started on ${host}, version ${version}`,
  NodeStopped: (_data, { actor }) => `the node ${actor.id} stopped`,

  CredentialIssued: ({ role, credential, person, label }, { actor }) =>
    `${who(actor)} issued the ${role} credential ${credential}${person ? ` to ${person}` : ""}${because(label)}`,
  CredentialRevoked: ({ credential }, { actor }) => `${who(actor)} revoked the credential ${credential}`,
  CredentialRefused: ({ op, cause, approval }, { actor }) =>
    `${who(actor)} was refused${op ? ` ${op}` : ""}${approval ? ` of ${approval}` : ""}${actor.stack ? ` as the stack ${actor.stack}` : ""} (${cause}: ${(approval && refusedVoteInWords[cause]) || denialInWords[cause]})`,
  OpRefusalsRepeated: ({ op, count, first_rid, reason }, { actor }) =>
    `${who(actor)} was refused${op ? ` ${op}` : ""} ${count} more ${plural(count, "time")} after ${first_rid} (${reason})`,
  PrincipalCreated: ({ principal, stack }, { actor }) => `${who(actor)} created ${principal} in the stack ${stack}`,
  UserCreated: ({ principal, stack }, { actor }) => `${who(actor)} created ${principal} in the stack ${stack}`,
  PrincipalDisabled: ({ principal }, { actor }) => `${who(actor)} disabled ${principal}`,
  PrincipalEnabled: ({ principal }, { actor }) => `${who(actor)} enabled ${principal}`,
  PasswordCreated: ({ principal, password_id }, { actor }) =>
    `${who(actor)} gave ${principal} the app password ${password_id}`,
  PasswordRevoked: ({ principal, password_id }, { actor }) =>
    `${who(actor)} revoked the app password ${password_id} of ${principal}`,

  SecretVersionStored: (secret, { actor }) =>
    `${who(actor)} ${secret.generated ? "generated" : "stored"} ${secretLabel(secret)}`,
  SecretPolicySet: (data, { actor }) => `${who(actor)} set the pull policy of ${secretLabel(data)} to ${data.pull}`,
  SecretRevoked: (secret, { actor }) =>
    `${who(actor)} revoked the secret ${secretLabel(secret)}${secret.blocks_fall_back ? ", with no fall-back to the tenant's" : ""}`,
  SecretFallBackAllowed: ({ scope, name }, { actor }) => `${who(actor)} let ${scope} fall back to the tenant's ${name}`,
  SecretUsed: (data, { actor }) => `${who(actor)} used ${secretLabel(data)} in its own ${data.use} for ${data.target}`,

  StackFileStored: ({ hash, part, parts }, { actor }) =>
    `${who(actor)} stored the stack file ${hash.slice(0, 12)}${parts === 1 ? "" : `, part ${part + 1} of ${parts}`}`,
  StacksActivated({ stacks, removed, staging }, { actor }) {
    const changes = [
      ...stacks.map(({ name, version }) => `applied ${stackLabel(name)} v${version}`),
      ...removed.map((name) => `removed ${stackLabel(name)}`),
      ...(staging === undefined ? [] : [`applied the changes of access that were staged as ${staging}`]),
    ];
    return `${who(actor)} ${changes.join(", ")}`;
  },

  FindingAccepted: ({ kind, finding, message, reason, until }, { actor }) =>
    `${who(actor)} accepted the ${kind} finding ${finding} (${message}) until ${until}${because(reason)}`,
  AuditQueried: ({ question, params }, { actor }) =>
    `${who(actor)} asked audit ${question}${params.map(({ name, value }) => ` ${name}=${value}`).join("")}`,
} satisfies Partial<StoryLines>;
