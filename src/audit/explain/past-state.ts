import assert from "node:assert";
import type { ResourceKind } from "../../events/names.js";
import { holdingsOf } from "../../projections/grants/standing-grants.js";
import type { Secret } from "../../projections/secrets.js";
import { type State, type TableName, tablesOver } from "../../projections/state.js";
import { keyOf, rows } from "../../projections/table.js";
import { subjects } from "../index/fold-changes.js";
import type { Past } from "./past.js";

type Row<Name extends TableName> = ReturnType<State[Name]["get"]>;

/** Their rows never change, and only later events could lead a check to a later one. */
const timeless: ReadonlySet<TableName> = new Set(["fileParts", "tokenFetchers"]);

async function secretThen(past: Past, key: string): Promise<Secret | undefined> {
  const [name = "", scope = ""] = key.split(" ");
  const [row, change] = [past.today.secrets.get(key), await past.last(subjects.secret({ name, scope }))];
  if (row === undefined || change === undefined) return undefined;
  if (change.type !== "SecretVersionStored") {
    const blocksFallBack = change.type === "SecretRevoked" ? change.data.blocks_fall_back : undefined;
    return { ...row, revokedAt: change.at, blocksFallBack };
  }
  const policy = await past.last(subjects.policy({ name, scope }));
  const pull = policy?.type === "SecretPolicySet" ? policy.data.pull : "none";
  return { ...row, ...change.data, pull, revokedAt: undefined, blocksFallBack: undefined };
}

/** How to take one row of today's state back to just before a decision. */
const rewinders: { readonly [Name in TableName]?: (past: Past, key: string) => Promise<Row<Name>> } = {
  async ledger(past, key) {
    const [row, change] = [past.today.ledger.get(key), await past.last(subjects.tenant)];
    return row && { ...row, suspended: change !== undefined && change.type !== "TenantResumed" };
  },
  deployment: async ({ today, position }) =>
    rows(today.deployments, { after: keyOf(position), reverse: true, limit: 1 })[0],
  async credentials(past, id) {
    const row = past.today.credentials.get(id);
    return row && { ...row, revokedAt: (await past.last(subjects.revocation(id)))?.at };
  },
  async principals(past, name) {
    const [row, change] = [past.today.principals.get(name), await past.last(subjects.principal(name))];
    return row && change && { ...row, disabled: change.type === "PrincipalDisabled" };
  },
  async people(past, handle) {
    const [row, change] = [past.today.people.get(handle), await past.last(subjects.person(handle))];
    return row && change && { ...row, disabledAt: change.type === "PersonDisabled" ? change.at : undefined };
  },
  personClaims: async (past, key) => (await past.last<"PersonClaimLinked">(subjects.personClaim(key)))?.data.person,
  async holdings(past, key) {
    const [kind, name = "", principal = "", verb] = key.split(" ");
    const change = await past.last<"StandingGrantPut">(
      subjects.standing({ principal, kind: kind as ResourceKind, name, verb: verb === "use" ? verb : undefined }),
    );
    return change?.data.grant;
  },
  async standingGrants(past, id) {
    const row = past.today.standingGrants.get(id);
    const changes = await Promise.all((row ? holdingsOf(row) : []).map((each) => past.last(subjects.standing(each))));
    const change = changes.find((each) => each?.type === "StandingGrantRevoked" && each.data.grant === id);
    return row && { ...row, revokedAt: change?.at };
  },
  secrets: secretThen,
  // A decision that one of them bore on has recorded the grant's end first.
  revocations: async () => undefined,
  async runGrants(past, id) {
    const row = past.today.runGrants.get(id);
    if (row === undefined || (await past.mintOf(id)) === undefined) return undefined;
    const { spent } = await past.spending(id);
    return { ...row, spent, end: row.end !== undefined && row.end.position < past.position ? row.end : undefined };
  },
  async runs(past, key) {
    const [stack = "", run = ""] = key.split(" ");
    return (await past.lastMintOfRun(stack, run))?.data.grant;
  },
  async mintKeys(past, key) {
    const row = past.today.mintKeys.get(key);
    return row && (await past.mintOf(row.grant)) && row;
  },
};

class NotFetched {
  constructor(readonly fetch: () => Promise<unknown>) {}
}

/**
 * Lets a decider's own checks run on the state that a past decision met. Folding the ledger up to there would take
 * minutes, so `ask` is run again each time that it needs a row, until the index has supplied them all.
 */
export function stateBefore(past: Past): <Answer>(ask: (state: State) => Answer) => Promise<Answer> {
  const state = tablesOver((name) => {
    const fetched = new Map<string, unknown>();
    const unsupported = (): never => assert.fail(`a check read the table ${name} in a way that cannot be taken back`);
    const get = (key: string): unknown => {
      if (timeless.has(name)) return past.today[name].get(key);
      if (fetched.has(key)) return fetched.get(key);
      const rewind = rewinders[name] ?? unsupported();
      throw new NotFetched(async () => fetched.set(key, await rewind(past, key)));
    };
    return { get, scan: unsupported, set: unsupported, delete: unsupported };
  });
  return async (ask) => {
    for (;;) {
      try {
        return ask(state);
      } catch (error) {
        if (!(error instanceof NotFetched)) throw error;
        await error.fetch();
      }
    }
  };
}
