const [request, opening, call, mint, review, hard, use, expiry] = [
  ...["request", "opening", "capability-call", "mint", "mint-checks", "hard-checks", "grant-use", "expiry"],
].map((name) => `src/commands/grants/${name}.ts`);
const folds = "src/projections/grants/run-grants.ts";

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
  mutant("the grant is not from the future", hard, "grant.issuedAt > now + clockSkewMsMax"),
  mutant("the tenant is live", hard, "ledgerFacts(state).suspended"),
  mutant("the grant is this stack's", hard, "owningStack(exec.stack) !== owningStack(grant.stack)"),
  mutant("the grant is for this workspace", hard, "exec.workspace !== grant.workspace"),
  mutant("the workspace is this app stack's", hard, "appStack(exec.stack) !== appStack(grant.stack)"),
  mutant("a use checks its grant", use, "...grantChecks(state, context, grant, use.presentation), ", ""),
  mutant("the grant names the sandbox", opening, "unnamed.length > 0"),
  mutant("no variable is set twice", opening, "new Set(variables).size < variables.length"),
  mutant("the secret exists", request, "!checks.exists"),
  mutant("a stack answers the capability", call, "const exists = ", "const exists = true || "),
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
  mutant("the stack declares each sandbox", review, "missing.length > 0"),
  mutant("the principal holds all that is named", review, "missing.length === 0", "true"),
  mutant(
    "the parent is this stack's",
    review,
    'authorize(state, actor, { verb: "narrow", grant: parent }, now)',
    "undefined",
  ),
  mutant("the parent is live", review, "isLive(parent, now)", "true"),
  mutant("at most four levels", review, "parent.depth >= depthMax"),
  mutant("only what the parent names", review, "beyond.length > 0"),
  mutant("no ancestor's run name", review, "ancestor.run === run"),
  mutant("the generation is later", review, "generation <= latest"),
  mutant("no more budget than the parent has left", review, "budget <= left", "true"),
  mutant("the budget comes out of the parent's", folds, "parent.spent + grant.budget", "parent.spent"),
  mutant("it expires with the parent at the latest", mint, "parent?.expiresAt, ", ""),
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
