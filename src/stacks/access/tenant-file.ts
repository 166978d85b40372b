import { createPublicKey, type JsonWebKey } from "node:crypto";
import * as z from "zod";
import type { ApprovalPolicy } from "../../events/approvals.js";
import type { FeedSettings } from "../../events/feeds.js";
import { issuerUrl } from "../../events/identity/people.js";
import { groupName, issuerName, type PullPolicy, personHandle } from "../../events/names.js";
import { isSafeUrl } from "../safe-url.js";
import { onlyKeys } from "../yaml-shapes.js";
import { approvalPolicies } from "./approval-policies.js";
import { certificates } from "./certificates.js";
import { feeds } from "./feeds.js";
import { type Retention, retention } from "./retention.js";
import { claimKey, exactText, listOf, mapOf, policies, seconds, type Who, whoList, wholeNumber } from "./shapes.js";
import { type DeclaredWitness, witnessList } from "./witnesses.js";

const issuersMax = 32;
const groupsMax = 1024;
const membersMax = 4096;
const keysMax = 32;
const rsaBitsMin = 2048;

/** A public key: a JWK, or PEM text. */
export type IssuerKey = string | Readonly<Record<string, unknown>>;

export interface Issuer {
  /** Exactly the `iss` of its tokens. */
  readonly url: string;
  /** What its tokens' `aud` must hold. For people, that is `client_id` unless it is given. */
  readonly audience: string;
  readonly client_id?: string | undefined;
  readonly people: boolean;
  /** The claim, or JSON Pointer, that lists a person's groups. */
  readonly groups_claim: string;
  /** The claim, or JSON Pointer, that says which person started a workload. */
  readonly person_claim?: string | undefined;
  /** What a person's sign-in asks the issuer for. */
  readonly scopes: readonly string[];
  readonly jwks_url?: string | undefined;
  readonly keys?: readonly IssuerKey[] | undefined;
  /** PEM certificates. */
  readonly ca?: string | undefined;
  readonly sign_ins_per_token: number;
  /** In seconds. */
  readonly session_ttl: number;
}

export interface Group {
  readonly members: readonly string[];
  readonly issuer?: string | undefined;
  readonly idp_group?: string | undefined;
}

export const declaredRoles = ["auditor", "operator"] as const;
export type DeclaredRole = (typeof declaredRoles)[number];

export interface TenantFile {
  readonly issuers: Readonly<Record<string, Issuer>>;
  readonly groups: Readonly<Record<string, Group>>;
  readonly feeds?: Readonly<Record<string, FeedSettings>>;
  readonly roles: Readonly<Record<DeclaredRole, readonly Who[]>>;
  readonly pull: Readonly<Record<string, PullPolicy>>;
  readonly approvals: readonly ApprovalPolicy[];
  readonly retention?: Retention;
  readonly witnesses: readonly DeclaredWitness[];
}

const address = z
  .string("is required: an address such as https://id.example.com")
  .pipe(issuerUrl)
  .refine(isSafeUrl, "must start with https:// and hold no password; http:// is for loopback only");

function isUsable(key: IssuerKey): boolean {
  try {
    const read = createPublicKey(typeof key === "string" ? key : { key: key as JsonWebKey, format: "jwk" });
    return (read.asymmetricKeyDetails?.modulusLength ?? rsaBitsMin) >= rsaBitsMin;
  } catch {
    return false;
  }
}

const notPublic = "must be a public key, as a JWK or in PEM; this file is kept for good, so never paste a private one";
const publicKey = z
  .union(
    [
      z
        .string()
        .trim()
        .regex(/^-----BEGIN (PUBLIC KEY|CERTIFICATE)-----[\s\w+/=]+-----END \1-----$/, {
          error: notPublic,
          abort: true,
        }),
      z
        .looseObject({ kty: z.enum(["RSA", "EC", "OKP"]) })
        .refine((jwk) => !("d" in jwk), { error: notPublic, abort: true }),
    ],
    notPublic,
  )
  .refine(isUsable, "is cut short or altered, or is an RSA key of under 2048 bits; paste it again");

/** A key set is pasted as it is served, with its own `keys`, or as the list inside it. */
const keys = z.preprocess(
  (given) =>
    typeof given === "object" && given !== null && !Array.isArray(given) && "keys" in given ? given.keys : given,
  listOf(publicKey, keysMax).refine((all) => all.length > 0, "has no key"),
);

const issuer = z
  .strictObject(
    {
      url: address,
      audience: exactText.optional(),
      client_id: exactText.optional(),
      people: z.stringbool("must be true or false").default(false),
      groups_claim: exactText.default("groups"),
      person_claim: claimKey.min(1, "is empty").optional(),
      scopes: listOf(z.string().regex(/^[!#-[\]-~]{1,128}$/, "must be one scope, with no space"), 16).optional(),
      jwks_url: address.optional(),
      keys: keys.optional(),
      ca: certificates.optional(),
      sign_ins_per_token: wholeNumber(1_000_000).default(100),
      session_ttl: seconds(7 * 86_400).optional(),
    },
    onlyKeys(
      "url, audience, client_id, people, groups_claim, person_claim, scopes, jwks_url, keys, ca, sign_ins_per_token and session_ttl",
    ),
  )
  .refine(({ people, client_id }) => !people || client_id !== undefined, "is for people, so it needs a client_id")
  .refine(
    ({ people, audience }) => people || audience !== undefined,
    "needs an audience, such as this chassis's address",
  )
  .refine(({ people, person_claim }) => !people || !person_claim, "is for people, and person_claim is for workloads")
  .refine(({ jwks_url, keys }) => jwks_url === undefined || keys === undefined, "has both jwks_url and keys; keep one")
  .transform(
    (given): Issuer => ({
      ...given,
      audience: given.audience ?? given.client_id ?? "",
      scopes: [...new Set(["openid", ...(given.scopes ?? ["email", "profile"])])],
      session_ttl: given.session_ttl ?? (given.people ? 12 : 1) * 3600,
    }),
  );

const group = z
  .strictObject(
    { members: listOf(personHandle, membersMax), issuer: issuerName.optional(), idp_group: exactText.optional() },
    onlyKeys("members, issuer and idp_group"),
  )
  .refine(
    ({ issuer, idp_group }) => (issuer === undefined) === (idp_group === undefined),
    "needs issuer and idp_group together",
  );

export const tenantFile: z.ZodType<TenantFile> = z.strictObject(
  {
    issuers: mapOf(issuerName, issuer, issuersMax, "github: { url: …, audience: … }"),
    groups: mapOf(groupName, group, groupsMax, "platform: { members: [HANDLE] }"),
    feeds,
    roles: z.preprocess(
      (given) => given || {},
      z.strictObject({ auditor: whoList, operator: whoList }, onlyKeys("auditor and operator")),
    ),
    pull: policies,
    approvals: approvalPolicies,
    retention,
    witnesses: witnessList(address),
  },
  onlyKeys("issuers, groups, feeds, witnesses, retention, roles, approvals and pull"),
);
