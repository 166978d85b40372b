import { join, resolve } from "node:path";
import type { Launch } from "../../lifecycle/leader-link.js";
import type { SpawnPlan } from "../../lifecycle/provision.js";
import { isOver, recover, settle } from "../../lifecycle/recovery.js";
import { type Access, clientOf } from "../../lifecycle/seat-file.js";
import { Worker } from "../../lifecycle/worker.js";
import { findProgram } from "../../sandbox-cli/program.js";
import { newId } from "../../system/ids.js";
import { mintOnceApproved } from "../approvals/requester.js";
import { fixedCredential } from "../credentials/credential.js";
import { CliError, usageError } from "../io/errors.js";
import { callerAuthority, variablesWithout } from "../io/withheld.js";
import { isolationTerms } from "../isolation/isolation.js";
import { checkIsolationFlags, type IsolationFlags } from "../isolation/isolation-flags.js";
import { heldOpening } from "../run/first-opening.js";
import { programAfterDashes } from "../run/run-commands.js";
import type { RunFlags } from "../run/run-program.js";
import type { Session } from "../session.js";
import { currentSeat, hostOf } from "./connection.js";
import { type Acting, canonicalProject, type WorkplaceFlags } from "./roster.js";
import { entryCommand, paneVariables, startWatcher } from "./watcher-process.js";

const graceSecondsMax = 600;
const callerIdentity = /^TXCO_(SEAT|RUN|RUN_GRANT|GRANT_SOCK|BIN)$/;

export interface SpawnFlags extends Acting, WorkplaceFlags, IsolationFlags, Partial<RunFlags> {
  placement: SpawnPlan["placement"];
  tmuxSocket?: string;
  window?: boolean;
  grace: number;
  allowRemote?: boolean;
}

/** A worker has little time to get ready, so it is this command that waits for people, and not the leader. */
function grantOf({ wait: _wait, ...flags }: Partial<RunFlags>, seat: Access): Launch["grant"] {
  if (Object.keys(flags).length === 0) return undefined;
  if (flags.principal === undefined) throw usageError("a run grant needs --principal");
  if (!flags.sandbox && !flags.allow) throw usageError("name what the worker may hold, with --sandbox or --allow");
  const token = process.env.TXCO_TOKEN?.trim();
  if (!token || token.startsWith("txco_seat_")) {
    const next = "set TXCO_TOKEN to a runner credential, from: txco auth token create --role runner";
    throw new CliError("forbidden", `a seat alone mints nothing; ${next}`);
  }
  return { flags, access: { ...seat, token } };
}

function planOf(session: Session, given: SpawnFlags, team: string, agent: string, argv: string[]): SpawnPlan {
  checkIsolationFlags(given);
  const { isolate, mount: _mount, passEnv: _passEnv, ...rest } = given;
  const { as, type, project: _project, placement, tmuxSocket, window, grace, allowRemote = false, ...runFlags } = rest;
  if (grace < 0 || grace > graceSecondsMax) throw usageError(`--grace: must be from 0 to ${graceSecondsMax} seconds`);
  if ((tmuxSocket || window) && placement !== "tmux")
    throw usageError("--tmux-socket and --window need --placement tmux");
  const seat = currentSeat();
  const host = hostOf(session);
  const project = canonicalProject(given);
  const found = findProgram(argv[0] ?? "", process.env.PATH, project);
  if (typeof found !== "string" && !isolate) throw new CliError("no_program", found.message, found.exitCode);

  // A worker that spawns others has to find the same host key, from whichever folder it works in.
  const own = { TXCO_DATA: host.data, ...(seat.ca_file && { TXCO_CA_FILE: seat.ca_file }) };
  const env = { ...variablesWithout(callerAuthority, callerIdentity, paneVariables), ...own };
  const terms = { spawn: newId("spn"), team, agent, type, project, host: host.id };
  const isolation = isolate ? isolationTerms(given, project, [host.data, seat.data]) : undefined;
  return {
    ...{ seat, as, placement },
    terms: { ...terms, allow_remote: allowRemote, grace_ms: Math.round(grace * 1000) },
    tmux: { socket: tmuxSocket && resolve(tmuxSocket), window },
    leader: entryCommand("leader-main"),
    launch: { argv, cwd: project, env, grant: grantOf(runFlags, seat), isolation },
  };
}

export async function spawn(
  session: Session,
  flags: SpawnFlags,
  team: string,
  agent: string,
  argv: string[],
): Promise<void> {
  const plan = planOf(session, flags, team, agent, programAfterDashes(argv));
  const { access } = plan.launch.grant ?? {};
  if (access === undefined) return attempt(session, plan);
  const requester = { client: clientOf(access), credential: fixedCredential("TXCO_TOKEN", access.token) };
  return mintOnceApproved(requester, flags, () =>
    attempt(session, { ...plan, terms: { ...plan.terms, spawn: newId("spn") } }),
  );
}

async function attempt(session: Session, plan: SpawnPlan): Promise<void> {
  const host = hostOf(session);
  const { spawn: id, team, agent } = plan.terms;
  // An earlier generation may have ended with nobody to tell the ledger, as in a reboot.
  for (const earlier of Worker.named(host, team, agent)) if (isOver(earlier)) await recover(earlier);

  const { ready, failure } = (await startWatcher(host, id, plan)) ?? {};
  const log = host.logOf(id);
  if (ready !== undefined) return session.record({ team, agent, ...ready, log });
  if (failure?.code === heldOpening) {
    const next = 'name the sandbox in --allow, and have the worker run: "$TXCO_BIN" sandbox --wait DURATION';
    throw new CliError(
      heldOpening,
      `a rule holds the opening for approval, which a spawn cannot wait for; ${next}`,
      failure.exitCode,
    );
  }
  if (failure !== undefined) throw new CliError(failure.code, failure.message, failure.exitCode, failure.approval);
  const begun = Worker.open(join(host.workers, id));
  if (begun !== undefined) await settle(begun, "not_started");
  throw new CliError("not_started", `the watcher died, and nothing is left running; see ${log}, and spawn again`);
}
