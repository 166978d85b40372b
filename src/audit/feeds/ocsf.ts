import type { EventType } from "../../events/index.js";
import { version } from "../../system/version.js";
import { isHold } from "../holds.js";
import { concerns } from "../index/registry.js";
import type { TracedEvent } from "../story/index.js";
import { cutWithEllipsis } from "./ellipsis.js";

const ocsfVersion = "1.3.0";

const product = { name: "txco-ledger", vendor_name: "txco", version };
const service = { name: product.name };

const iam = { category_uid: 3, category_name: "Identity & Access Management" };
const authentication = { ...iam, class_uid: 3002, class_name: "Authentication" };
const entityManagement = { ...iam, class_uid: 3004, class_name: "Entity Management" };
const apiActivity = {
  category_uid: 6,
  category_name: "Application Activity",
  class_uid: 6003,
  class_name: "API Activity",
};

/** Entity Management's. API Activity numbers the first four alike. */
const activityIds = { Create: 1, Read: 2, Update: 3, Delete: 4, Enable: 8, Disable: 9 } as const;
type Activity = keyof typeof activityIds;
/** In any enumeration. The text beside it then says what it is. */
const other = 99;
/** A string has at most 65,535 bytes, and each of these characters takes up to three. */
const messageCharsMax = 21_000;

const signIns: ReadonlySet<EventType> = new Set(["SignedIn", "SignInRefused"]);

/** Each change of access, with what kind of thing it changes and the field that names that. */
const changes: Partial<Record<EventType, [Activity, entity: string, field: string]>> = {
  CredentialIssued: ["Create", "credential", "credential"],
  CredentialRevoked: ["Delete", "credential", "credential"],
  PersonAdded: ["Create", "person", "person"],
  PersonLinked: ["Update", "person", "person"],
  PersonDisabled: ["Disable", "person", "person"],
  PersonEnabled: ["Enable", "person", "person"],
  PersonErased: ["Update", "person", "person"],
  UserErased: ["Update", "principal", "principal"],
  PrincipalCreated: ["Create", "principal", "principal"],
  UserCreated: ["Create", "principal", "principal"],
  PrincipalDisabled: ["Disable", "principal", "principal"],
  PrincipalEnabled: ["Enable", "principal", "principal"],
  PasswordCreated: ["Create", "password", "password_id"],
  PasswordRevoked: ["Delete", "password", "password_id"],
  SecretVersionStored: ["Update", "secret", "name"],
  SecretPolicySet: ["Update", "secret", "name"],
  SecretRevoked: ["Delete", "secret", "name"],
  StandingGrantPut: ["Create", "standing grant", "grant"],
  StandingGrantRevoked: ["Delete", "standing grant", "grant"],
  RunGrantMinted: ["Create", "run grant", "grant"],
  RunGrantNarrowed: ["Create", "run grant", "grant"],
  RunGrantClosed: ["Delete", "run grant", "grant"],
  RunGrantRevoked: ["Delete", "run grant", "grant"],
  RunGrantExpired: ["Delete", "run grant", "grant"],
  FeedDeclared: ["Update", "feed", "feed"],
  FeedRemoved: ["Delete", "feed", "feed"],
};

const reads: ReadonlySet<EventType> = new Set(["SandboxOpened", "SandboxRefused", "SecretUsed", "FeedSecretUsed"]);
const alarms: ReadonlySet<EventType> = new Set([
  "BreakGlassUsed",
  "LedgerRestored",
  "SecretEchoed",
  "FeedStalled",
  "WitnessDisagreed",
]);

type Fields = Partial<Record<string, unknown>>;

function outcomeOf(event: TracedEvent): object {
  const { verdict, reason, cause, code } = event.data as Fields;
  if (isHold(event)) return { severity_id: 1, status_id: other, status: "Held", status_detail: "approval_required" };
  if (concerns("refusal", event) || verdict === "refuse") {
    const why = code ?? reason ?? cause;
    return { severity_id: 2, status_id: 2, status_detail: typeof why === "string" ? why : undefined };
  }
  // Of an event that is neither a refusal nor surely a success, such as a command's exit, nothing is claimed.
  const succeeded = verdict === "allow" || event.type in changes || signIns.has(event.type) || reads.has(event.type);
  return { severity_id: alarms.has(event.type) ? 4 : 1, status_id: succeeded ? 1 : undefined };
}

function leaseResource({ source, lease }: { source: string; lease: string }): object {
  return { type: "lease", name: source, uid: lease };
}

function resourcesOf(event: TracedEvent): object[] | undefined {
  const { kind, name, scope, version, lease, source } = event.data as Fields;
  if (event.type === "SandboxOpened") {
    const { released, leases = [] } = event.data;
    const secrets = released.map(({ name, version }) => ({ type: "secret", name, version: String(version) }));
    return [...secrets, ...leases.map(leaseResource)];
  }
  if (typeof lease === "string" && typeof source === "string") return [leaseResource({ source, lease })];
  const type = event.type.startsWith("Capability") ? "capability" : scope === undefined ? kind : "secret";
  if (typeof name !== "string" || typeof type !== "string") return undefined;
  return [{ type, name, version: version === undefined ? undefined : String(version) }];
}

/** The class and activity, with the attributes that only that class has. */
function classOf(event: TracedEvent): [typeof apiActivity, id: number, name: string, attributes: object] {
  const { type, actor, person, issuer } = event;
  const data = event.data as Fields;
  if (signIns.has(type)) {
    const user = { name: person ?? `a token of ${data.issuer ?? issuer}`, credential_uid: data.credential };
    return [authentication, 1, "Logon", { user, service }];
  }
  const [change, entity, field = ""] = changes[type] ?? [];
  // A staged change may never take effect.
  if (change !== undefined && data.staged === undefined) {
    const activity = type === "SecretVersionStored" && data.version === 1 ? "Create" : change;
    const changed = { type_id: other, type: entity, name: data[field] };
    return [entityManagement, activityIds[activity], activity, { entity: changed }];
  }
  // The ledger keeps no network address, so the source is the credential, run grant or node that acted.
  const source = { uid: actor.id, svc_name: actor.stack ?? actor.kind };
  const attributes = { api: { operation: type, service }, src_endpoint: source, resources: resourcesOf(event) };
  if (reads.has(type)) return [apiActivity, activityIds.Read, "Read", attributes];
  return [apiActivity, other, type, attributes];
}

/** Any event that is no sign-in or change of access is API Activity, under its own type's name. */
export function ocsfEvent(event: TracedEvent): object {
  const { id, tenant, position, at, rid, type, actor, data, story, person, issuer, claims, entry, ended } = event;
  const [eventClass, activity_id, activity_name, attributes] = classOf(event);
  const name =
    actor.person ?? (actor.kind === "run" ? (data as Fields).principal : undefined) ?? actor.id ?? actor.stack;
  return {
    activity_id,
    activity_name,
    ...eventClass,
    type_uid: eventClass.class_uid * 100 + activity_id,
    time: Date.parse(at),
    message: cutWithEllipsis(story, messageCharsMax),
    ...outcomeOf(event),
    metadata: {
      version: ocsfVersion,
      product,
      uid: id,
      sequence: position,
      correlation_uid: rid,
      event_code: type,
      tenant_uid: tenant,
    },
    actor: { user: { name: name ?? actor.kind, uid: actor.id, type_id: other, type: actor.kind } },
    ...attributes,
    unmapped: { actor, data, person, issuer, claims, entry, ended },
  };
}
