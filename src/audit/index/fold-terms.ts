import { LRUCache } from "lru-cache";
import type { LedgerEvent } from "../../events/index.js";
import { isHold } from "../holds.js";
import { findCredential } from "./credentials.js";
import type { Grant } from "./grants.js";
import type { IndexTables } from "./index-tables.js";
import { type Field, stackTerms, term, valuesOf } from "./postings.js";
import { resourceTerms } from "./profiles.js";
import { concerns } from "./registry.js";

const cachedLinksMax = 4096;
/** Bounds how many runs above it one opening is shown in. */
const linkedRidsMax = 16;

/** Any event that has a field of one of these names is found by it, whatever its type. */
export type CommonFields = Partial<
  Record<
    "grant" | "principal" | "run" | "credential" | "verdict" | "kind" | "name" | "token_id" | "first_rid",
    unknown
  > &
    Record<"person" | "stack" | "scope", string>
>;

/** Posts each event under the terms that `trace` finds it by. */
export class TermFold {
  readonly #index: IndexTables;
  readonly #links = new LRUCache<string, readonly string[]>({ max: cachedLinksMax });
  #position = 0;
  #request = { rid: "", term: "" };
  /** Where the requests and charges that lead up to this event begin. They are always in its commit. */
  #leadUp: number | undefined;

  constructor(index: IndexTables) {
    this.#index = index;
  }

  add(event: LedgerEvent, grant: Grant | undefined, hands: readonly string[]): void {
    const { type, rid } = event;
    const data = event.data as CommonFields;
    this.#position = event.position;
    if (rid !== this.#request.rid) this.#request = { rid, term: term("rid", rid) };
    this.#index.postings.add(this.#request.term, event.position);
    this.#post("type", type);
    this.#postHands(hands, this.#leadUp ?? event.position);
    this.#post("credential", data.credential);
    if (grant !== undefined) this.#postAll(grant.terms);
    if (grant === undefined || grant.id !== data.grant) {
      for (const field of ["grant", "principal", "run"] as const) this.#post(field, data[field]);
    }
    if (grant === undefined) this.#postOwners(event);
    this.#post("verdict", isHold(event) ? "hold" : concerns("refusal", event) ? "refuse" : data.verdict);
    if (data.kind === "secret" || data.kind === "capability" || data.kind === "lease") this.#post(data.kind, data.name);
    this.#postByType(event, grant);

    const gatesUse = event.actor.kind === "run" && (type === "ApprovalRequested" || type === "ApprovalUsed");
    if (gatesUse || type === "RequestDecided" || type === "BudgetCharged") this.#leadUp ??= event.position;
    else this.#link(event);
  }

  /** An activation is also found by the subjects of each staged event that it made effective. */
  addTakingEffect(staged: LedgerEvent): void {
    const { grant, principal, kind, name } = staged.data as CommonFields;
    this.#post("grant", grant);
    this.#post("principal", principal);
    this.#post(kind === "capability" || kind === "lease" ? kind : "secret", name);
    this.#postOwners(staged);
  }

  /** The people and stacks of an event that has no run grant to name them. */
  #postOwners({ type, actor, data }: LedgerEvent): void {
    const { sql } = this.#index;
    const { person, stack, scope, principal } = data as CommonFields;
    this.#post("person", type === "CredentialRevoked" ? findCredential(sql, data.credential)?.person : person);
    const manager =
      principal === undefined ? undefined : sql.value<string>("SELECT stack FROM principals WHERE name = ?", principal);
    const applied = type === "StacksActivated" ? [...data.stacks.map(({ name }) => name), ...data.removed] : [];
    const scoped = scope?.startsWith("stack:") ? scope.slice("stack:".length) : undefined;
    this.#postAll([actor.stack, stack, scoped, manager, ...applied].flatMap(stackTerms));
  }

  /** Only the outcome of an opening or a call names its token, so the events that led up to it are posted now. */
  #postHands(hands: readonly string[], first: number): void {
    if (hands.length === 0) return;
    const callers = valuesOf("grant", hands).flatMap((id) => this.#index.grants.find(id)?.lineage ?? []);
    for (const each of [...hands, ...callers]) {
      for (let position = first; position <= this.#position; position += 1) this.#index.postings.add(each, position);
    }
  }

  #postByType({ type, position, data }: LedgerEvent, grant: Grant | undefined): void {
    const { grants, profiles } = this.#index;
    switch (type) {
      case "RequestDecided":
        return;
      case "BudgetCharged":
        // Unlike `grant`, this term leaves out the grant's descendants.
        this.#post("charged", data.grant);
        return;
      case "SandboxOpened":
        this.#post("verdict", "allow");
        for (const { name } of data.released) this.#post("secret", name);
        for (const { source } of data.leases ?? []) this.#post("lease", source);
        return;
      case "LeaseIssued":
      case "LeaseAbandoned":
      case "LeaseWrittenOff":
        this.#post("lease", data.source);
        return;
      case "LeaseRequested":
      case "LeaseExtended":
      case "LeaseRevoked":
        this.#post("lease", data.source);
        this.#post("secret", data.manager?.name);
        return;
      case "SourceSwept":
        this.#post("secret", data.manager?.name);
        return;
      case "SandboxRefused": {
        const declared = grant === undefined ? [] : profiles.get(grant.profile).sandboxes;
        this.#postAll(resourceTerms(declared.filter(({ name }) => data.sandboxes.includes(name))));
        return;
      }
      case "CapabilityCalled":
        this.#post("verdict", "allow");
        this.#post("capability", data.name);
        return;
      case "CapabilityRefused":
        this.#post("capability", data.name);
        return;
      case "NetworkCalled":
        this.#post("verdict", "allow");
        this.#post("secret", data.name);
        return;
      case "RefusalsRepeated":
      case "OpRefusalsRepeated":
        this.#post("rid", data.first_rid);
        return;
      case "RunGrantMinted":
      case "RunGrantNarrowed":
        this.#postAll(resourceTerms(data.sandboxes));
        return;
      case "ControlRequested":
        if (data.state !== "pending") this.#post("verdict", "refuse");
        return;
      case "MintRefused":
        this.#post("grant", data.parent);
        return;
      case "SecretVersionStored":
      case "SecretPolicySet":
      case "SecretRevoked":
      case "SecretFallBackAllowed":
      case "SecretUsed":
      case "FeedSecretUsed":
      case "SecretEchoed":
      case "NetworkRefused":
        this.#post("secret", data.name);
        return;
      default:
        for (const { key } of grants.takenAlong(position)) this.#postAll(grants.byKey(key).terms);
    }
  }

  /** What is done with a token belongs to the run that issued it too, and so does the run that answers its call. */
  #link({ type, rid, position, data }: LedgerEvent): void {
    const first = this.#leadUp ?? position;
    this.#leadUp = undefined;
    const { token_id: token } = data as CommonFields;
    const presented = typeof token === "string" && type !== "TokenIssued";
    const above = this.#linksOf(presented ? token : rid).filter((each) => each !== rid);
    for (let linked = first; linked <= position; linked += 1) {
      for (const each of above) this.#index.postings.add(term("rid", each), linked);
    }
    if (type === "TokenIssued") this.#keepLinks(data.token_id, [rid, ...above].slice(0, linkedRidsMax));
    if (type === "CapabilityCalled" && above.length > 0) this.#keepLinks(rid, above);
  }

  #linksOf(id: string): readonly string[] {
    const cached = this.#links.get(id);
    if (cached !== undefined) return cached;
    const rids = this.#index.sql.value<string>("SELECT rids FROM links WHERE id = ?", id)?.split(" ");
    if (rids !== undefined) this.#links.set(id, rids);
    return rids ?? [];
  }

  #keepLinks(id: string, rids: readonly string[]): void {
    this.#index.sql.run("INSERT OR IGNORE INTO links VALUES (?, ?)", id, rids.join(" "));
  }

  #post(field: Field, value: unknown): void {
    if (typeof value === "string") this.#index.postings.add(term(field, value), this.#position);
  }

  #postAll(terms: readonly string[]): void {
    for (const each of terms) this.#index.postings.add(each, this.#position);
  }
}
