import type { LedgerEvent } from "../../events/index.js";
import type { Frontier } from "../../ledger/merkle.js";
import { Digests } from "./digests.js";
import { ApprovalFold } from "./fold-approvals.js";
import { foldFeed } from "./fold-feeds.js";
import { foldLease } from "./fold-leases.js";
import { RunFold } from "./fold-runs.js";
import { type CommonFields, TermFold } from "./fold-terms.js";
import { type Grant, Grants } from "./grants.js";
import { Handovers } from "./handovers.js";
import { Hands, union } from "./hands.js";
import { Postings } from "./postings.js";
import { Profiles } from "./profiles.js";
import { concerns } from "./registry.js";
import { Sql } from "./sql.js";
import { PastFiles } from "./stack-files.js";
import { foldStandingChanges } from "./staging.js";
import { Stamps } from "./stamps.js";

/** Large, because a transaction costs far more than an event. */
export const eventsPerTransactionMax = 16_384;

/** One ledger's history, arranged for questions. Add events in order, and `commit` before asking. */
export class AuditIndex {
  readonly sql: Sql;
  readonly postings: Postings;
  readonly digests: Digests;
  readonly stamps: Stamps;
  readonly profiles: Profiles;
  readonly grants: Grants;
  readonly handovers: Handovers;
  readonly hands: Hands;
  readonly files: PastFiles;
  readonly #runs = new RunFold(this);
  readonly #terms = new TermFold(this);
  readonly #approvals = new ApprovalFold(this);
  #size: number;

  /** With no path, the file is temporary. */
  constructor(path = "") {
    const sql = new Sql(path);
    this.sql = sql;
    try {
      this.postings = new Postings(sql);
      this.digests = new Digests(sql);
      this.stamps = new Stamps(sql);
      this.profiles = new Profiles(sql);
      this.grants = new Grants(sql, this.profiles);
      this.handovers = new Handovers(sql);
      this.hands = new Hands(sql);
      this.files = new PastFiles(sql);
      this.#size = this.frontier.size;
    } catch (error) {
      sql.close();
      throw error;
    }
  }

  get size(): number {
    return this.#size;
  }

  /** The history that the file held when it was last committed with a frontier. */
  get frontier(): Frontier {
    return JSON.parse(this.sql.value("SELECT frontier FROM reflects") as string);
  }

  add(event: LedgerEvent): void {
    if (event.position !== this.#size) throw new Error(`the audit index wants position ${this.#size} next`);
    if (!this.sql.inTransaction) this.sql.run("BEGIN");
    const named = this.#grantNamed((event.data as CommonFields).grant);
    this.stamps.add(event.position, event.at);
    const hands = this.#handsIn(event);
    const madeEffective = foldStandingChanges(this.sql, event);
    if (event.type === "WitnessDisagreed")
      this.sql.run("INSERT INTO disagreements VALUES (?, ?)", event.position, JSON.stringify(event.data));
    if (concerns("runs", event)) this.#runs.add(event, named, hands);
    if (concerns("feeds", event)) foldFeed(this, event, hands);
    if (concerns("leases", event)) foldLease(this, event);
    // A mint names its grant only once it is folded. Work that holds a grant need not name it at all.
    const grant = named ?? this.#grantNamed((event.data as CommonFields).grant) ?? this.#grantNamed(event.actor.id);
    this.#terms.add(event, grant, hands);
    this.#approvals.add(event, grant);
    for (const staged of madeEffective) this.#terms.addTakingEffect(staged);
    this.#size += 1;
  }

  commit(frontier?: Frontier): void {
    if (!this.sql.inTransaction) return;
    for (const part of [this.postings, this.digests, this.grants, this.handovers]) part.flush();
    if (frontier !== undefined) this.sql.run("UPDATE reflects SET frontier = ?", JSON.stringify(frontier));
    this.sql.run("COMMIT");
  }

  close(): void {
    this.sql.close();
  }

  #handsIn(event: LedgerEvent): readonly string[] {
    const own = this.hands.of(event);
    const { judging } = event.actor;
    const judged = this.#grantNamed(judging?.grant);
    if (judging === undefined || judged === undefined) return own;
    return union(own, this.hands.ofJudged(judging, this.profiles.get(judged.profile).answerable));
  }

  #grantNamed(id: unknown): Grant | undefined {
    return typeof id === "string" && id.startsWith("rgr_") ? this.grants.find(id) : undefined;
  }
}
