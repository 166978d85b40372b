import { dirname } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import type { TxcoClient } from "../../client/client.js";
import { ApiError } from "../../client/transport.js";
import { bridgePort } from "../../isolation/protocol.js";
import { Masker } from "../../masking/index.js";
import { nothingOpened } from "../../sandbox-cli/opening.js";
import { newId } from "../../system/ids.js";
import { mintOnceApproved } from "../approvals/requester.js";
import { type MintFlags, mintParams } from "../grants/delegate-commands.js";
import type { Place } from "../io/command-line.js";
import { CliError, Interrupted, usageError } from "../io/errors.js";
import { endingSignals } from "../io/signals.js";
import { callerAuthority, variablesWithout } from "../io/withheld.js";
import type { Session } from "../session.js";
import { type ChildOptions, checkProgram, runChild } from "./child.js";
import { checkFiles, withFiles } from "./files.js";
import { firstOpening } from "./first-opening.js";
import { HeldGrant } from "./held-grant.js";
import type { Ending } from "./job.js";
import { launchFailure } from "./launch-failure.js";
import { keepRefreshed } from "./refreshed-files.js";
import { type Relay, startRelay } from "./relay.js";
import type { RunNetwork } from "./run-network.js";

export interface RunFlags extends Partial<MintFlags> {
  sandbox?: string[];
  allow?: string[];
  dir?: string;
  run?: string;
  renew?: boolean;
}

export interface RunHooks extends Pick<ChildOptions, "started" | "isolation"> {
  /** What the program inherits, if not this process's variables. */
  variables?: Record<string, string>;
  /** The program starts once this resolves. By then its sandboxes are open. */
  admit?(masker: Masker, runToken?: string): Promise<void>;
}

/** Mints, opens, runs the program as a child and closes the grant. Answers how the program ended. */
export async function runProgram(
  session: Pick<Session, "client" | "credential"> & Place,
  flags: RunFlags,
  argv: string[],
  { admit, started, variables, isolation }: RunHooks = {},
): Promise<Ending> {
  const allow = [...(flags.sandbox ?? []), ...(flags.allow ?? [])];
  if (allow.length === 0) throw usageError("name what the program may hold, with --sandbox or --allow");
  const unstartable = isolation ? undefined : checkProgram(argv[0] ?? "");
  if (unstartable !== undefined) throw new CliError("no_program", unstartable.message, unstartable.exitCode);

  const { client, credential } = session;
  const masker = new Masker([]);
  const interruption = new Interruption();
  let heldGrant: HeldGrant | undefined;
  // The socket is made while the chassis decides. If that fails, it is told where the socket is first needed.
  const relayStarted = nextTurn().then(startRelay);
  const relayIfAny = relayStarted.catch(() => undefined);
  let network: RunNetwork | undefined;
  let ending: Ending | undefined;
  try {
    const { stack, principal } = await interruption.unless(whoseWork(client, flags, allow));
    const params = mintParams({ ...flags, principal }, flags.run ?? newId("run").replace("_", "-"), allow);
    const claims = { opens: flags.sandbox, isolated: isolation && true, run_generated: flags.run === undefined };
    const held = await mintOnceApproved(session, { ...flags, unlessInterrupted: interruption.unless }, () =>
      HeldGrant.mint({ client, credential, stack, masker }, { ...params, ...claims }),
    );
    heldGrant = held;
    await checkFiles(held.grant, flags.sandbox ?? [], { dir: flags.dir, isolation });
    const opening = flags.sandbox
      ? await interruption.unless(firstOpening(session, held, flags.sandbox, flags))
      : nothingOpened;
    const token = await interruption.unless(held.token());
    for (const secret of opening.secrets) masker.add(secret);
    const openedUnder = held.grant.id;
    if (flags.renew) held.keepRenewing();
    const callers = variables ?? variablesWithout(callerAuthority, ...(credential.variables ?? []));
    const inherited = variables ?? isolation?.variables(callers) ?? callers;
    if (held.grant.network !== undefined) {
      const { startRunNetwork } = await import("./run-network.js");
      const confinement = isolation && { confined: true, advertisedPort: bridgePort };
      network = await startRunNetwork(client, held, { masker, inherited, ...confinement });
      isolation?.provisions.join(network);
    }
    const relay = await relayStarted;
    relay.serve({ token, masker, network, forward: (path, body) => held.present(path, body) });
    isolation?.provisions.share(dirname(relay.socketPath));
    const env = { ...inherited, ...network?.variables, ...grantEnv(held, token, relay) };
    const paths = (flags.renew && opening.expiring) || [];
    const place = { dir: flags.dir, isolation, replaceable: { paths, folder: dirname(relay.socketPath) } };
    ending = await withFiles(opening, place, async (exactEnv, replace) => {
      const ended = new AbortController();
      const sandboxes = flags.sandbox ?? [];
      void keepRefreshed({ client, held, masker, paths, openedUnder, sandboxes, replace }, ended.signal);
      try {
        if (admit !== undefined) await interruption.unless(admit(masker, token));
        return interruption.ending ?? (await runChild({ argv, env, exactEnv, masker, started, isolation }));
      } finally {
        ended.abort();
      }
    });
    return ending;
  } catch (error) {
    throw error instanceof ApiError ? await launchFailure(session, error) : error;
  } finally {
    const closeGrant = async (): Promise<void> => {
      await network?.close();
      await heldGrant?.close(closeReason(ending?.exitCode));
    };
    await Promise.all([relayIfAny.then((relay) => relay?.close()), closeGrant()]);
  }
}

async function whoseWork(
  client: TxcoClient,
  { stack, principal }: RunFlags,
  allow: string[],
): Promise<Pick<MintFlags, "stack" | "principal">> {
  if (principal !== undefined) return { stack, principal };
  return client.call("delegate/choose", { allow }, { stack }).catch((error: unknown) => {
    // Choosing decides nothing, so the ledger has nothing to explain.
    throw error instanceof ApiError ? new ApiError(error.code, error.message, error.status) : error;
  });
}

function closeReason(exitCode: number | undefined): string {
  if (exitCode === undefined) return "not started";
  return exitCode === 0 ? "done" : `exit ${exitCode}`;
}

function grantEnv({ grant }: HeldGrant, token: string, relay: Relay): Record<string, string> {
  return { TXCO_RUN: grant.run, TXCO_RUN_GRANT: token, TXCO_GRANT_SOCK: relay.socketPath, TXCO_BIN: relay.binPath };
}

/** Holds off the signals that would end this process with its grant left open. A running child gets them instead. */
class Interruption {
  ending: Ending | undefined;
  readonly #arrived: Promise<CliError>;

  constructor() {
    // Node would open a debugger, and a run may wait for hours.
    process.on("SIGUSR1", () => {});
    this.#arrived = new Promise((resolve) => {
      for (const signal of endingSignals()) {
        process.on(signal, () => {
          const error = new Interrupted(signal, `${signal} arrived before the program started`);
          this.ending ??= { exitCode: error.exitCode, signal };
          resolve(error);
        });
      }
    });
  }

  readonly unless = <Value>(work: Promise<Value>): Promise<Value> =>
    Promise.race([work, this.#arrived.then((error) => Promise.reject(error))]);
}
