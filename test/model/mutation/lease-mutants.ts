import { caughtBy, mutant } from "./mutant.js";

const folds = "src/projections/leases.ts";
const [issuing, managers, sweeping] = ["issuing", "managers", "sweeping"].map(
  (name) => `src/features/leases/${name}.ts`,
);

export const leaseMutants = caughtBy("test/model/lease-simulation.test.ts", "lease", [
  mutant(
    "a lease ends with its grant",
    "src/projections/grants/run-grants.ts",
    "grant.sandboxes.some(({ leases }) => leases)",
  ),
  mutant("a renewal carries its leases", folds, "data.renews === undefined", "true"),
  mutant("a lease ends with its manager", folds, 'end(tables, lease, { cause: "manager_revoked", position });', ""),
  mutant("a grant has one lease of a source", "src/commands/leases/lifecycle.ts", 'before?.state === "issuing"'),
  mutant(
    "the intent is durable first",
    issuing,
    "const lease = await tenant.ledger.submit(",
    "planned.issuer.issue(planned.order, async () => true).catch(() => {});\nconst lease = await tenant.ledger.submit(",
  ),
  mutant("a failed issue may have made one", issuing, "(known?.mayExist ?? true)"),
  mutant("revoking goes to the recorded server", managers, "serverOf(recall, manager) === recorded.server", "true"),
  mutant("a sweep spares live leases", sweeping, "lease === undefined || isClosed(lease)", "true"),
]);
