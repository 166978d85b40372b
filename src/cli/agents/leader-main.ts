import { LifecycleError } from "../../lifecycle/errors.js";
import { endFamily, killFamilyAfter } from "../../lifecycle/family.js";
import { type Launch, Link } from "../../lifecycle/leader-link.js";
import { identify } from "../../lifecycle/processes.js";
import { type Access, clientOf, readSeatFile } from "../../lifecycle/seat-file.js";
import { Worker } from "../../lifecycle/worker.js";
import { Masker } from "../../masking/index.js";
import { fixedCredential } from "../credentials/credential.js";
import { failureOf } from "../io/failure.js";
import { variablesWithout } from "../io/withheld.js";
import type { IsolationTerms } from "../isolation/isolation.js";
import { runChild } from "../run/child.js";
import type { Ending } from "../run/job.js";
import { type RunFlags, type RunHooks, runProgram } from "../run/run-program.js";
import { paneVariables } from "./watcher-process.js";

/** The program gets the caller's variables, but for those that describe the terminal that it is in. */
function takeOn({ env, cwd }: Launch): Record<string, string> {
  for (const name of Object.keys(variablesWithout(paneVariables))) delete process.env[name];
  // `process.env` cannot hold exact text, so the program's variables are kept apart from it.
  const variables = { ...(process.env as Record<string, string>), ...env, PWD: cwd };
  Object.assign(process.env, variables);
  process.chdir(cwd);
  return variables;
}

type Hooks = Required<Omit<RunHooks, "isolation">> & Pick<RunHooks, "isolation">;

/** The program's variables and isolation, and what ends that. */
interface Surroundings extends Pick<Hooks, "variables" | "isolation"> {
  close?(): Promise<void>;
}

async function surroundings(launch: Launch, seat: Access): Promise<Surroundings> {
  const variables = takeOn(launch);
  if (launch.isolation === undefined) return { variables, isolation: undefined };
  const { isolateWorker } = await import("../isolation/isolated-worker.js");
  return isolateWorker(launch.isolation as IsolationTerms, launch.argv, variables, seat);
}

async function runWithoutGrant(argv: string[], { admit, started, variables, isolation }: Hooks): Promise<Ending> {
  const masker = new Masker([]);
  await admit(masker);
  return runChild({ argv, env: variables, exactEnv: new Map(), masker, started, isolation });
}

async function lead(link: Link): Promise<number> {
  link.send("hello", { pid: process.pid });
  const { folder, ...launch } = await link.receive("launch");
  const worker = Worker.open(folder);
  const seat = worker && readSeatFile(worker.seatFile);
  if (worker === undefined || seat === undefined)
    throw new LifecycleError("not_started", "the spawn was ended by force");

  const { variables, isolation, close } = await surroundings(launch, seat);
  const hooks: Hooks = {
    variables,
    isolation,
    async admit(masker, runToken) {
      masker.add(Buffer.from(seat.token));
      link.send("prepared", { runToken });
      await link.receive("go");
    },
    started(pid) {
      worker.write("program", identify(pid));
      link.send("started", {});
    },
  };
  const { argv, grant } = launch;
  const { exitCode } = await (grant === undefined
    ? runWithoutGrant(argv, hooks)
    : runProgram(
        { client: clientOf(grant.access), credential: fixedCredential("TXCO_TOKEN", grant.access.token) },
        grant.flags as RunFlags,
        argv,
        hooks,
      )
  ).finally(close);

  const { family } = worker;
  if (family === undefined) {
    throw new LifecycleError(
      "not_started",
      `the program could not be started (exit ${exitCode}); check its #! line`,
      exitCode,
    );
  }
  worker.write("exit", exitCode);
  // What the program left behind may hold its secrets. If a teardown is under way, it has had its TERM already.
  const { graceMs } = worker.record;
  await (worker.read("ending") === undefined ? endFamily(family, graceMs) : killFamilyAfter(family, graceMs));
  return exitCode;
}

const link = Link.connect(process.argv[2] ?? "");
try {
  process.exitCode = await lead(link);
} catch (error) {
  const failure = failureOf(error);
  link.send("failed", failure);
  process.exitCode = failure.exitCode;
} finally {
  link.close();
}
