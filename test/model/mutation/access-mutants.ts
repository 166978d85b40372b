import { caughtBy, mutant } from "./mutant.js";

const [admission, people, signIn, authority, readmission, hard, mint, runGrants, changes, activation, secrets] = [
  "identity/admission",
  "identity/people",
  "identity/sign-in",
  "authority",
  "grants/readmission",
  "grants/hard-checks",
  "grants/mint",
  "grants/run-grants",
  "access/changes",
  "stacks/activation",
  "secrets",
].map((name) => `src/commands/${name}.ts`);
const declared = "src/stacks/access/declared-access.ts";
const staging = "src/projections/access.ts";

const fetcherChecks = [mutant("a token ends with its fetcher's entry", hard, "identity && isLive(grant, now)")];

const admissionChecks = [
  mutant("an entry runs out", admission, "until !== undefined && now >= until"),
  mutant("an entry's sandboxes are a ceiling", admission, "sandboxes.includes(name)", "true"),
  mutant("an entry's node class is a ceiling", admission, 'entry.node_class !== "reviewed"'),
  mutant("an entry's ttl is a ceiling", admission, "terms.ttl > (entry.ttl ?? terms.ttl)"),
  mutant("an entry's budget is a ceiling", admission, "terms.budget > (entry.budget ?? terms.budget)"),
  mutant("an entry is for its own stack", admission, "declared?.stack === appStack(terms.stack)", "true"),
  mutant("a claim is matched whole", declared, "value === wanted", "value.startsWith(wanted)"),
  mutant("a workload is its issuer's", declared, "workload.issuer === identity.issuer", "true"),
  mutant("a group has to be claimed", declared, "idp_groups.includes(group.idp_group)", "true"),
  mutant("a grant expires with its entry", mint, "admitted.until;", "undefined;"),
  mutant("an edit ends a live grant", readmission, "termsOf(grant), now).why ?? ", "termsOf(grant), now).never ?? "),
  mutant("a moved secret ends a live grant", readmission, "left.length === 0", "true"),
  mutant("nobody takes another's run", authority, "isSameIdentity(identityOf(state, actor), identity)", "true"),
  mutant("a person acts on their own grants", authority, 'isSignedIn(actor) && !hasRole(state, actor, "operator")'),
  mutant("only an editor sets a secret", authority, "!catalogueOf(state).access.edits(stack, identity)"),
  mutant("an editor hides no tenant's secret", authority, "shadowed === undefined", "true"),
  mutant("a hand-over needs an entry", runGrants, '{ verb: "mint", request: termsOf(grant) }', '{ verb: "use" }'),
];

const signInChecks = [
  mutant("the issuer is still trusted", signIn, "!access.trusts(identity)"),
  mutant("a token signs in only so often", signIn, "uses >= issuer.sign_ins_per_token"),
  mutant("an entry names the workload", signIn, "access.namesWorkload(identity)", "true"),
  mutant("a disabled person stays out", signIn, "state.people.get(person)?.disabledAt !== undefined"),
  mutant("an email links one account", signIn, "added.linkedTo === undefined", "true"),
  mutant("a newcomer needs a group", signIn, ".groupsOf({ ...identity, person }).length === 0", ".never"),
  mutant("a sign-in ends with its issuer", authority, "!catalogueOf(state).access.trusts(credential.identity)"),
  mutant("disabling revokes credentials", people, "...revoking(state, revoked, context), ", ""),
];

const activationChecks = [
  mutant("an apply revokes what is not declared", changes, "!wanted.includes(resource)"),
  mutant("a dropped principal loses its grants", changes, "!after.access.principals.has(principal)"),
  mutant("a dropped policy becomes none", changes, '(was && "none")', "undefined"),
  mutant("a revoke by hand is drift", changes, "was?.includes(resource) && newestStandingGrant(state, holding)"),
  mutant("a revoked name restarts at none", secrets, "version === 1", "true"),
  mutant("a hand's change overtakes an apply", activation, "subjects.every(unchanged)", "true"),
  mutant(
    "a staged event is inert",
    "src/projections/state.ts",
    "stage(tables, staging, event);\n    return;",
    "stage(tables, staging, event);",
  ),
  mutant("an abandoned staging is dropped", staging, "stagingOf(event) === activation.data.staging", "true"),
];

const simulation = "test/model/access-simulation.test.ts";

export const accessMutants = [
  ...caughtBy(simulation, "access: entry", admissionChecks),
  ...caughtBy("test/identity/admission.test.ts", "access: entry", fetcherChecks),
  ...caughtBy(simulation, "access: sign-in", signInChecks),
  ...caughtBy(simulation, "access: apply", activationChecks),
];
