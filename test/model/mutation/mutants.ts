const [request, opening, call, mint, expiry] = ["request", "opening", "capability-call", "mint", "expiry"].map(
  (name) => `src/commands/${name}.ts`,
);
const folds = "src/projections/run-grants.ts";

/** Replaces the one place in `file` that reads `from`. Without `to`, that is a condition which never holds. */
const mutant = (name, file, from, to = "false") => ({ name, file, from, to });

const tokenChecks = [
  mutant(
    "the token's signature holds",
    "src/keys/run-token.ts",
    "(await paseto.Verify(key, token, { allowNonExpiring: true })).claims",
    'JSON.parse(Buffer.from(token.split(".")[2], "base64url").subarray(0, -64).toString())',
  ),
  mutant("the token is this ledger's", "src/keys/run-token.ts", "claims.ledger === keys.ledger", "true"),
];

const hardChecks = [
  mutant("the grant has not expired", expiry, " && now < grant.expiresAt", ""),
  mutant("the grant has not ended", expiry, "grant.end === undefined && now < ", "now < "),
  mutant("an expiry is recorded", expiry, "grant.end === undefined && now >= grant.expiresAt"),
  mutant("the grant is the newest of its run", mint, ', ...closing(previous, "superseded")', ""),
  mutant("the grant's credential stands", folds, "grant.credential !== data.credential", "true"),
  mutant("the grant is not from the future", request, "grant.issuedAt > now + clockSkewMsMax"),
  mutant("the tenant is live", request, "ledgerFacts(state).suspended"),
  mutant("the grant is this stack's", request, "owningStack(exec.stack) !== owningStack(grant.stack)"),
  mutant("the grant is for this workspace", request, "exec.workspace === grant.workspace", "true"),
  mutant("the workspace is this app stack's", request, "appStack(exec.stack) === appStack(grant.stack)", "true"),
  mutant("an opening checks its grant", opening, "unusable !== undefined"),
  mutant("a call checks its grant", call, "unusable !== undefined"),
  mutant("the grant names the sandbox", opening, 'return refuseOutright("sandbox_not_named", name)', "continue"),
  mutant("no variable is set twice", opening, "new Set(variables).size < variables.length"),
  mutant("the secret exists", request, "!checks.exists"),
  mutant("a stack answers the capability", call, "const exists = declared", "const exists = true"),
];

const sizeChecks = [
  mutant("an opening sets at most 128 variables", opening, "variables.length > variablesPerOpeningMax"),
];

const proposalChecks = [
  mutant("the grant names the resource", request, "grant.allow.includes(resourceOf(kind, name))", "true"),
  mutant(
    "a standing grant holds",
    request,
    "liveStandingGrant(state, { principal, kind, name }) !== undefined",
    "true",
  ),
  mutant("the principal is enabled", request, "state.principals.get(principal)?.disabled === false", "true"),
  mutant("pull none admits nobody", request, 'pull === "any"', 'pull !== "reviewed"'),
  mutant("pull reviewed needs a reviewed node", request, 'grant.nodeClass === "reviewed"', "true"),
  mutant("budget remains", request, "spent < grant.budget", "true"),
];

const narrowingRules = [
  mutant(
    "the stack declares each sandbox",
    mint,
    "const sandbox = declared?.get(name);",
    "const sandbox = declared?.get(name) ?? { name, env: [], capabilities: [] };",
  ),
  mutant("the principal holds all that is named", mint, "unheld !== undefined"),
  mutant("the parent is this stack's", mint, "foreign !== undefined"),
  mutant("the parent is live", mint, "!isLive(parent, now)"),
  mutant("at most four levels", mint, "parent.depth >= depthMax"),
  mutant("only what the parent names", mint, "beyond.length > 0"),
  mutant("no ancestor's run name", mint, "run === request.run"),
  mutant("the generation is later", mint, "generation <= latest"),
  mutant("no more budget than the parent has left", mint, "request.budget > parent.budget - parent.spent"),
  mutant("the budget comes out of the parent's", folds, "parent.spent + grant.budget", "parent.spent"),
  mutant("it expires with the parent at the latest", mint, "parent?.expiresAt ?? ", ""),
  mutant("it ends with the parent", folds, "!grant.hasChildren", "true"),
];

const simulation = "test/model/simulation.test.ts";
const caughtBy = (suite, kind, list) => list.map((one) => ({ ...one, kind, suite }));

/** The simulator signs no token and has no large sandbox, so other suites answer for those. */
export const mutants = [
  ...caughtBy("test/core/tokens.test.ts", "hard check", tokenChecks),
  ...caughtBy("test/core/opening.test.ts", "hard check", sizeChecks),
  ...caughtBy(simulation, "hard check", hardChecks),
  ...caughtBy(simulation, "proposal check", proposalChecks),
  ...caughtBy(simulation, "narrowing rule", narrowingRules),
];

export function mutated(source: string, { name, file, from, to }) {
  const parts = source.split(from);
  if (parts.length === 2) return parts.join(to);
  throw new Error(`the mutant "${name}" matches ${file} in ${parts.length - 1} places, not one; update mutants.ts`);
}
