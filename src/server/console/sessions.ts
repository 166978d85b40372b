import { hash, randomBytes } from "node:crypto";
import * as z from "zod";
import { authorize } from "../../commands/authority.js";
import { actor } from "../../events/fields.js";
import { decrypt, encrypt } from "../../keys/cipher.js";
import { ledgerFacts } from "../../projections/ledger.js";
import type { Tenants } from "../../runtime/tenants.js";

const linkMs = 5 * 60_000;
export const sessionMs = 12 * 3_600_000;

/** What the store keeps of a link or a session. Parsing drops every other field. */
const storedTicket = z.object({
  actor: z.object(actor.pick({ kind: true, id: true, person: true }).shape),
  /** The credential was made for this session, and nobody holds its token. */
  ownsCredential: z.boolean().optional(),
  /** A restore may have lost the mark that ended this ticket, so a ticket is good in one epoch only. */
  epoch: z.int(),
  until: z.number(),
});

/** Who reads which tenant, on the strength of which credential. */
export interface ConsoleSession extends Omit<z.infer<typeof storedTicket>, "epoch" | "until"> {
  readonly tenant: string;
}

export function randomSecret(): string {
  return randomBytes(32).toString("hex");
}

function endMarkOf(id: string): string {
  return `${id}_ended`;
}

/**
 * Sessions that a secret stands for, until a time. Each is a sealed value named by its secret's hash, so any node finds
 * it, and the store can neither make one nor learn a secret. A second value marks its end. No event refers to either,
 * so a backup or a copy leaves both behind.
 *
 * They are not slots, which are never removed either, hold too little for a tenant's sessions, and cannot be written by
 * a PostgreSQL role that was set up for the first release.
 */
class Tickets {
  readonly #tenants: Tenants;
  readonly #clock: () => number;
  readonly #kind: string;
  readonly #lifeMs: number;

  constructor(tenants: Tenants, clock: () => number, kind: "link" | "session", lifeMs: number) {
    this.#tenants = tenants;
    this.#clock = clock;
    this.#kind = kind;
    this.#lifeMs = lifeMs;
  }

  /** Answers when it ends. */
  async add(secret: string, session: ConsoleSession): Promise<number> {
    const { ledger } = await this.#tenants.get(session.tenant);
    const { epoch } = await ledger.read(ledgerFacts);
    const ticket = storedTicket.parse({ ...session, epoch, until: this.#clock() + this.#lifeMs });
    const id = this.#idOf(secret);
    const bytes = encrypt(ledger.keys.sealing, id, Buffer.from(JSON.stringify(ticket)));
    await ledger.store.put(ledger.tenant, "sealed", { id, bytes });
    return ticket.until;
  }

  /** The session, if it is to this tenant and both it and its credential are still live. */
  async find(secret: string, tenant: string): Promise<ConsoleSession | undefined> {
    const ledger = (await this.#tenants.find(tenant))?.ledger;
    if (ledger === undefined) return undefined;
    const id = this.#idOf(secret);
    const [bytes, ended] = await Promise.all(
      [id, endMarkOf(id)].map((each) => ledger.store.get(tenant, "sealed", each)),
    );
    if (bytes === undefined || ended !== undefined) return undefined;

    const current = await ledger.read(ledgerFacts);
    const plain = decrypt(ledger.keyring.get(current.keys).sealing, id, bytes);
    if (plain === undefined) return undefined;
    const { epoch, until, ...session } = storedTicket.parse(JSON.parse(plain.toString()));
    if (epoch !== current.epoch || until <= this.#clock()) return undefined;
    const home = await this.#tenants.homeOf(session.actor, tenant);
    return home.ledger.read((state, now) =>
      authorize(state, session.actor, { verb: "continue" }, now) ? undefined : { tenant, ...session },
    );
  }

  /** As `find`, but the secret is spent. A value is written once, so of two that race on any nodes, one wins. */
  async take(secret: string, tenant: string): Promise<ConsoleSession | undefined> {
    const session = await this.find(secret, tenant);
    if (session === undefined) return undefined;
    const { store } = (await this.#tenants.get(tenant)).ledger;
    const mark = { id: endMarkOf(this.#idOf(secret)), bytes: Buffer.from("ended") };
    return (await store.put(tenant, "sealed", mark)) ? session : undefined;
  }

  #idOf(secret: string): string {
    return `${this.#kind}_${hash("sha256", secret)}`;
  }
}

/** The console's sessions, and the links that start one. Every node of a store shares them. */
export class ConsoleSessions {
  readonly links: Tickets;
  readonly sessions: Tickets;

  constructor(tenants: Tenants, clock: () => number) {
    this.links = new Tickets(tenants, clock, "link", linkMs);
    this.sessions = new Tickets(tenants, clock, "session", sessionMs);
  }
}
