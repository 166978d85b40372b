import { accessMutants } from "./access-mutants.js";
import { approvalMutants } from "./approval-mutants.js";
import { feedMutants } from "./feed-mutants.js";
import { leaseMutants } from "./lease-mutants.js";
import { caughtBy, mutant } from "./mutant.js";

const [request, opening, call, mint, review, hard, use, expiry, callInput] = [
  "request",
  "opening",
  "capability-call",
  "mint",
  "mint-checks",
  "hard-checks",
  "grant-use",
  "expiry",
  "call-input",
].map((name) => `src/commands/grants/${name}.ts`);
const bulk = "src/commands/grants/bulk-revocation.ts";
const authority = "src/commands/authority.ts";
const refused = "src/commands/identity/refused-credentials.ts";
const folds = "src/projections/grants/run-grants.ts";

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
  mutant("the grant's credential stands", folds, "name === undefined || inBulk", "true"),
  mutant("the grant is not from the future", hard, "grant.issuedAt > now + clockSkewMsMax"),
  mutant("the tenant is live", hard, "ledgerFacts(state).suspended"),
  mutant("the grant is this stack's", hard, "owningStack(exec.stack) !== owningStack(grant.stack)"),
  mutant("the grant is for this workspace", hard, "exec.workspace !== grant.workspace"),
  mutant("the workspace is this app stack's", hard, "appStack(exec.stack) !== appStack(grant.stack)"),
  mutant("a use checks its grant", use, "...grantChecks(state, context, grant, use.presentation), ", ""),
  mutant("the grant names the sandbox", opening, "unnamed.length > 0"),
  mutant("no variable is set twice", opening, "new Set(variables).size < variables.length"),
  mutant("no path is needed twice", opening, "clashingPath(sandboxes.flatMap(pathsOf)) !== undefined"),
  mutant(
    "a file's secret is among a sandbox's",
    "src/events/names.ts",
    "new Set(slotsOf(sandbox).map(",
    "new Set(sandbox.env.map(",
  ),
  mutant("the secret exists", request, "!checks.exists"),
  mutant("a stack answers the capability", call, "const exists = ", "const exists = true || "),
];

const networkCall = "src/commands/network/network-call.ts";
const networkChecks = [
  mutant("the grant names the origin", networkCall, "declared === origin && ", ""),
  mutant("an entry matches the request", networkCall, "allows(each, method, path)", "true"),
  mutant("the path is not ambiguous", networkCall, "decodedPath(path, encodedSlashes) === undefined"),
  mutant("a use is charged", networkCall, "charged: true", "charged: false"),
  mutant("a use needs no pull policy", request, 'verb === "use" ||', ""),
  mutant("a child sends no more than its parent", review, "beyond.push(...networkBeyond", "void (networkBeyond"),
];

const verbChecks = [
  mutant("a release is no standing for a use", request, "{ principal, kind, name, verb }", "{ principal, kind, name }"),
];

const sizeChecks = [
  mutant("an opening makes a bounded number of requests", opening, "requests.length > variablesPerOpeningMax"),
];

const proposalChecks = [
  mutant("the grant names the resource", request, "grant.allow.includes(resourceOf(kind, name, verb))", "true"),
  mutant(
    "a standing grant holds",
    request,
    "liveStandingGrant(state, { principal, kind, name, verb }) !== undefined",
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
  mutant("the parent is live", review, "endOf(state, parent, now)", "undefined"),
  mutant("at most four levels", review, "parent.depth >= depthMax"),
  mutant("only what the parent names", review, "beyond.length > 0"),
  mutant("no ancestor's run name", review, "ancestor.run === run"),
  mutant("the generation is later", review, "generation <= latest"),
  mutant("no more budget than the parent has left", review, "budget <= left", "true"),
  mutant("the budget comes out of the parent's", folds, "parent.spent + grant.budget", "parent.spent"),
  mutant("it expires with the parent at the latest", mint, "parent?.expiresAt, ", ""),
  mutant("it ends with the parent", folds, "!grant.hasChildren", "true"),
];

const authorityChecks = [
  mutant("the writer authorizes each command", refused, "authorize(home, actor, purpose, now) ?? ", ""),
  mutant("an admin is judged again in the writer", refused, '(actor.kind === "admin" && system) || ', ""),
  mutant(
    "the credential has not expired",
    authority,
    "credentialIsLive(credential, now)",
    "credentialIsLive(credential, 0)",
  ),
  mutant(
    "the credential is not revoked",
    authority,
    "credentialIsLive(credential, now)",
    "credentialIsLive({ ...credential, revokedAt: undefined }, now)",
  ),
  mutant("the role may call the op", authority, "callers.includes(kind)", "true"),
  mutant("a credential acts only as its stack", authority, 'isWithin(actor.stack ?? "", bound)', "true"),
  mutant("a runner acts as no slot", authority, 'kind === "stack" && isWithin(', "isWithin("),
  mutant("a suspended tenant's credentials wait", authority, '["admin", "run", "node"].includes(kind)', "true"),
  mutant("a runner mints for its principal", authority, "request.principal !== principal"),
  mutant("a runner mints its sandboxes", authority, "allow.includes(name)", "true"),
  mutant("a runner mints its node class", authority, 'node_class !== "reviewed"'),
  mutant("a runner takes nobody's run", authority, ".terms.principal === principal", ""),
  mutant("a runner acts on its own grants", authority, "id !== grant.credential"),
  mutant("a stack acts on its own grants", authority, "owningStack(stack) !== minter"),
  mutant("a slot cannot use its stack's grant", authority, "appStack(stack) === appStack(grant.stack)", "true"),
  mutant("a token ends with its fetcher", hard, "state.tokenFetchers.get(token_id)", "undefined"),
  mutant(
    "a token expires with its fetcher",
    hard,
    "credentialIsLive(credential, now)",
    "credentialIsLive(credential, 0)",
  ),
  mutant("a grant expires with its credential", mint, ", credentialExpiry(state, context)", ""),
  mutant("a generation cannot leap", review, "generation <= ceiling", "true"),
  mutant("a run always has a next generation", review, "Math.max(generationLeapMax, latest + 1)", "generationLeapMax"),
  mutant("a renewal adds no budget", mint, "grant.budget - grant.spent", "grant.budget"),
  mutant("a revoked secret does not fall back", "src/projections/secrets.ts", "own?.blocksFallBack"),
  mutant("an admin can ask for the fall-back", "src/commands/secrets.ts", "fallBack || name.scope", "name.scope"),
  mutant("containment finds fetched tokens", bulk, "state.fetchedGrants.get(keyOf(credential, grant.id))"),
];

const recordChecks = [
  mutant("a refused credential is recorded", refused, "recorded || slip", "true"),
  mutant("another stack's principal is a trespass", refused, 'code === "not_owner"'),
  mutant("each credential has its own window", refused, "credential} $", '""} $'),
  mutant(
    "repeated refusals are only counted",
    "src/commands/decision.ts",
    "context.recentRefusal(memo.key)",
    "undefined",
  ),
  mutant("only input that was read is kept", callInput, "isAmong([], parts)", "true"),
  mutant("exposure knows who fetched a token", "src/audit/index/hands.ts", "this.#behind(data.token_id)", "none"),
];

const bulkChecks = [
  mutant("no revocation under way covers the grant", hard, 'dueRevocation(state, grant) && "revoked"', "undefined"),
  mutant("a revocation covers descendants", bulk, "above ?? (own", "(own"),
  mutant("a revocation spares later mints", bulk, "grant.position < position", "true"),
];

const simulation = "test/model/simulation.test.ts";

/** The simulator signs no token and has no large sandbox or revocation, so other suites answer for those. */
export const mutants = [
  ...caughtBy("test/grants/tokens.test.ts", "hard check", tokenChecks),
  ...caughtBy("test/grants/opening.test.ts", "hard check", sizeChecks),
  ...caughtBy("test/neighbours/revocations.test.ts", "hard check", bulkChecks),
  ...caughtBy(simulation, "hard check", hardChecks),
  ...caughtBy(simulation, "proposal check", proposalChecks),
  ...caughtBy(simulation, "narrowing rule", narrowingRules),
  ...caughtBy(simulation, "authority", authorityChecks),
  ...caughtBy(simulation, "record", recordChecks),
  ...caughtBy(simulation, "network", networkChecks),
  ...caughtBy("test/network/grants.test.ts", "network", verbChecks),
  ...accessMutants,
  ...approvalMutants,
  ...leaseMutants,
  ...feedMutants,
];

export function mutated(source: string, { name, file, from, to }) {
  const parts = source.split(from);
  if (parts.length === 2) return parts.join(to);
  throw new Error(`the mutant "${name}" matches ${file} in ${parts.length - 1} places, not one; update mutants.ts`);
}
