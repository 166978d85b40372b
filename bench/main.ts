import { availableParallelism, cpus } from "node:os";
import { cleanUp } from "../test/support/clean-up.js";
import { access } from "./access.js";
import { approvals } from "./approvals.js";
import { audit } from "./audit.js";
import { coldCallers } from "./cold.js";
import { consolePages } from "./console.js";
import { controls } from "./controls.js";
import { feeds } from "./feeds.js";
import { type Figure, printFigures } from "./figures.js";
import { growth } from "./growth.js";
import { isolation } from "./isolation.js";
import { leases } from "./leases.js";
import { masking } from "./masking.js";
import { neighbours } from "./neighbours.js";
import { network } from "./network.js";
import { againstVault, bytesPerRelease } from "./peer.js";
import { onPostgres } from "./postgres.js";
import { withRules } from "./rules.js";
import { expiredSignIns, signIns } from "./sign-in.js";
import { manyTenants } from "./tenants.js";
import { rounds, seconds } from "./wrk.js";

const benchmarks: Record<string, () => Promise<Figure[]>> = {
  vault: againstVault,
  cold: coldCallers,
  tenants: manyTenants,
  rules: withRules,
  postgres: onPostgres,
  growth,
  "sign-in": signIns,
  expired: expiredSignIns,
  controls,
  approvals,
  audit,
  access,
  neighbours,
  console: consolePages,
  bytes: bytesPerRelease,
  masking,
  isolation,
  network,
  feeds,
  leases,
};

const asked = process.argv.slice(2);
if (!asked.every((name) => Object.hasOwn(benchmarks, name))) {
  console.error(`Name some of: ${Object.keys(benchmarks).join(", ")}. With no name, all of them run.`);
  process.exit(2);
}

process.once("SIGINT", () => void cleanUp().finally(() => process.exit(130)));
console.log(`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.version}.`);
console.log(`A rate is the median of ${rounds} runs of ${seconds} s.`);
for (const name of asked.length > 0 ? asked : Object.keys(benchmarks)) {
  printFigures(name, await benchmarks[name]().finally(cleanUp));
}
