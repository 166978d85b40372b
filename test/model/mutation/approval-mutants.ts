import { caughtBy, mutant } from "./mutant.js";

const [gate, heldMint, heldUse, tally, votes, requesters] = [
  "gate",
  "held-mint",
  "held-use",
  "tally",
  "votes",
  "requesters",
].map((name) => `src/commands/approvals/${name}.ts`);

export const approvalMutants = caughtBy("test/model/approval-simulation.test.ts", "approval", [
  mutant("a pending request waits", gate, 'stateOf(state, open, now) !== "approved"'),
  mutant(
    "an approval is used up",
    "src/projections/approvals.ts",
    'end: { state: "used", at, approvers, policies }',
    "",
  ),
  mutant("an approval is bound to its budget", heldMint, "renewed?.budget ?? request.budget", "1"),
  mutant("an approval is bound to its input", heldUse, "node_class, http, input }", "node_class, http }"),
  mutant("a child keeps the approved node class", heldMint, "source.nodeClass === request.node_class", "true"),
  mutant("only those named break glass", heldMint, "!isNamed(state, break_glass, identity)"),
  mutant("the barred do not vote", votes, "barredFrom(state, approval).includes(person)"),
  mutant("a credential's issuer is barred", requesters, "ids.add(issuedWith);", ""),
  mutant("a disabled approver does not count", tally, "state.people.get(person)?.disabledAt === undefined", "true"),
  mutant("a lower count leaves open approvals", tally, "Math.max(asked.count, current.count)", "current.count"),
]);
