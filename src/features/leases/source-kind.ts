import type * as z from "zod";
import type { SecretBytes } from "../../keys/secret-bytes.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import type { Egress } from "../../runtime/egress.js";
import type { Settings as NodeSettings } from "../../runtime/settings.js";
import type { Tenant } from "../../runtime/tenant.js";
import type { Issuer as OidcIssuer } from "../issuer/issuer.js";

/** One kind of source. Lint loads this too, so `start` imports whatever is heavy. */
export interface SourceKind<Settings = unknown> {
  /** The key in a `SOURCES` file. */
  readonly name: string;
  /** Reads what is under that key, where every scalar is text. A `manager` must be a `managerReference`. */
  readonly settings: z.ZodType<Settings>;
  /** What a credential gives, for the plan and the ledger: "a role in orders_rw". */
  access(settings: Settings): string;
  /** Called once on a node, when the kind is first needed. */
  start(node: SourceNode): Promise<Issuer<Settings>>;
}

export interface SourceNode {
  readonly settings: NodeSettings;
  readonly stopping: AbortSignal;
  readonly issuer: Pick<OidcIssuer, "sign">;
}

/** The value of a source's `manager` secret. */
export interface Manager {
  /** The same just for the same value and limits, so connections can be kept under it. */
  readonly id: string;
  /** The secret's name, for messages. */
  readonly name: string;
  readonly value: SecretBytes;
  /** If it is set, every connection must keep to it, and nothing of the node's own may be used. */
  readonly egress: Egress | undefined;
}

/** All that one credential is made from. */
export interface Order<Settings> {
  readonly tenant: Tenant;
  readonly lease: string;
  /** The credential must expire by `grant.expiresAt`. */
  readonly grant: RunGrant;
  /** Whoever minted the grant, or else its nearest ancestor. */
  readonly person: string | undefined;
  readonly settings: Settings;
  readonly manager: Manager | undefined;
}

export interface Credential {
  /** What the work is handed. */
  readonly value: SecretBytes;
  /** The part of it that a leak would show, such as a URL's password. */
  readonly secret: SecretBytes;
  readonly expiresAt: number;
  /** What else finds it at its source. It is recorded, so it is no secret. */
  readonly handle?: string;
}

export interface Issuer<Settings = unknown> {
  /** The credential's name, which no other has. It has no effect, and throws if the order cannot be met. */
  nameOf(order: Order<Settings>): string;
  /**
   * Makes the credential, once the intent is durable. A kind with `recall` asks `isWanted` at a point from which a
   * revocation would wait for it, and makes nothing on a no. Otherwise a slow issue could land after its own revocation.
   */
  issue(order: Order<Settings>, isWanted: () => Promise<boolean>): Promise<Credential>;
  /** Without it, a credential lasts until it expires, and each renewal gets a new one. */
  readonly recall?: Recall;
}

/** A credential at its source. With no `handle`, its issue was never confirmed, and may be under way. */
export interface Target {
  readonly name: string;
  readonly handle?: string | undefined;
}

/** Why each of some credentials is not done, by name. The others are. */
export type Failures = ReadonlyMap<string, Error>;

/** For a kind whose credentials live at a server, where its manager can destroy them. Each call may be repeated. */
export interface Recall {
  /** The server that a manager leads to. It is recorded, so it is no secret. */
  serverOf(manager: Manager): string;
  /** A credential that is not among the failures is gone, with its open connections, and can never appear. */
  destroy(manager: Manager, targets: readonly Target[]): Promise<Failures>;
  /** It never shortens a credential's life. */
  extend(manager: Manager, targets: readonly (Target & { readonly expiresAt: number })[]): Promise<Failures>;
  /** The credentials that this tenant's ledger made there, and nobody else's. */
  list(manager: Manager, tenant: Tenant): Promise<Target[]>;
}

/** A source could not do what was asked. The message is recorded and shown to the work, so it holds no secret. */
export class SourceError extends Error {
  /** An issue that failed may still have made its credential. */
  readonly mayExist: boolean;
  /** The server said no, so asking again at once is of no use. */
  readonly refused: boolean;

  constructor(message: string, { mayExist = false, refused = false } = {}) {
    super(message);
    this.mayExist = mayExist;
    this.refused = refused;
  }
}
