import assert from "node:assert";
import { randomBytes } from "node:crypto";
import { LRUCache } from "lru-cache";
import pg from "pg";
import { isoTime } from "../../../commands/decision.js";
import { SecretBytes } from "../../../keys/secret-bytes.js";
import { ledgerFacts } from "../../../projections/ledger.js";
import type { Tenant } from "../../../runtime/tenant.js";
import {
  type Credential,
  type Issuer,
  type Manager,
  type Order,
  type Recall,
  SourceError,
  type Target,
} from "../source-kind.js";
import { RoleCreation } from "./creation.js";
import { destroyRoles, eachOf } from "./destruction.js";
import { ManagerUrl } from "./manager-url.js";
import { parseComment, roleName, rolePrefix, scramVerifier } from "./roles.js";
import { runAll, Server } from "./server.js";

const passwordBytes = 24;
const serversMax = 1024;
/** A manager's URL is not kept in memory for long after its last use. */
const serverIdleMsMax = 60_000;

type RoleOrder = Order<{ readonly member_of: string }>;

interface Reached {
  readonly server: Server;
  readonly byGroup: Map<string, RoleCreation>;
}

export class PostgresIssuer implements Issuer<RoleOrder["settings"]> {
  readonly #stopping: AbortSignal;
  readonly #reached = new LRUCache<string, Reached>({
    max: serversMax,
    ttl: serverIdleMsMax,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ server }) => void server.close(),
  });

  constructor(stopping: AbortSignal) {
    this.#stopping = stopping;
    stopping.addEventListener("abort", () => this.#reached.clear());
  }

  nameOf({ tenant, lease }: RoleOrder): string {
    return roleName(tenant, lease);
  }

  async issue(order: RoleOrder, isWanted: () => Promise<boolean>): Promise<Credential> {
    const { tenant, grant, manager, settings } = order;
    assert(manager, "the schema of a PostgreSQL source requires a manager");
    const { member_of } = settings;
    const { server, byGroup } = this.#reach(manager);
    const creation = byGroup.get(member_of) ?? new RoleCreation(server, member_of);
    byGroup.set(member_of, creation);

    const { id: txco_ledger, epoch } = ledgerFacts(tenant.ledger.state);
    const comment = { txco_ledger, epoch, member_of, tenant: tenant.name, run: grant.run, grant: grant.id };
    const [name, password, { expiresAt }] = [this.nameOf(order), randomBytes(passwordBytes).toString("hex"), grant];
    const handle = await creation.create({
      name,
      verifier: await scramVerifier(password),
      expiresAt,
      comment,
      isWanted,
    });
    return {
      value: server.url.forRole(name, password),
      secret: new SecretBytes(Buffer.from(password)),
      expiresAt,
      handle,
    };
  }

  readonly recall: Recall = {
    serverOf: (manager) => new ManagerUrl(manager).server,
    destroy: async (manager, targets) => destroyRoles(this.#reach(manager).server, targets),
    extend: (manager, targets) => eachOf(targets, (some) => extendRoles(this.#reach(manager).server, some)),
    list: async (manager, tenant) => listRoles(this.#reach(manager).server, tenant),
  };

  #reach(manager: Manager): Reached {
    if (this.#stopping.aborted) throw new SourceError("this node is shutting down");
    const known = this.#reached.get(manager.id);
    if (known !== undefined) return known;
    const reached = { server: new Server(manager), byGroup: new Map() };
    this.#reached.set(manager.id, reached);
    return reached;
  }
}

function extendRoles(server: Server, targets: readonly (Target & { expiresAt: number })[]): Promise<void> {
  return server.transaction(async (query) => {
    const shorter = await query<{ name: string; until: string }>(
      `SELECT name, until FROM unnest($1::text[], $2::text[]) wanted (name, until)
       JOIN pg_roles ON rolname = name WHERE rolvaliduntil < until::timestamptz`,
      [targets.map(({ name }) => name), targets.map(({ expiresAt }) => isoTime(expiresAt))],
    );
    const alter = ({ name, until }: (typeof shorter)[number]): string =>
      `ALTER ROLE ${pg.escapeIdentifier(name)} VALID UNTIL ${pg.escapeLiteral(until)}`;
    await runAll(query, shorter.map(alter));
  });
}

/** A role is this ledger's only if both its name and its comment say so. A later epoch's belong to a later history. */
async function listRoles(server: Server, tenant: Tenant): Promise<Target[]> {
  const { id, epoch } = ledgerFacts(tenant.ledger.state);
  const roles = await server.query<{ name: string; handle: string; comment: string | null }>(
    `SELECT rolname AS name, oid::text AS handle, shobj_description(oid, 'pg_authid') AS comment
     FROM pg_roles WHERE starts_with(rolname, $1)`,
    [rolePrefix(tenant)],
  );
  return roles.flatMap(({ comment: text, ...role }) => {
    const comment = parseComment(text);
    return comment?.txco_ledger === id && comment.epoch <= epoch ? role : [];
  });
}
