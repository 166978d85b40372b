import type { TxcoClient } from "../../client/client.js";
import { ApiError, isPassing } from "../../client/transport.js";
import { NotApproved, onceApproved, type Polling, type Waiting } from "../../sandbox-cli/waiting.js";
import type { Credential } from "../credentials/credential.js";
import { commandLine, type Place } from "../io/command-line.js";
import { CliError } from "../io/errors.js";
import { note } from "../session.js";

/** How long past its own timeout a poll may take, before its connection counts as lost. */
const pollSlackMs = 10_000;
/** What a mint gets that names no `ttl`, unless the chassis was set otherwise. */
const usualTtlSeconds = 600;

/** Whoever asks with a credential, and may have to wait for people. */
export interface Requester extends Place {
  readonly client: TxcoClient;
  readonly credential: Credential;
}

export function pollSignal(seconds: number, cancelled?: AbortSignal): AbortSignal {
  const lost = AbortSignal.timeout(Math.ceil(seconds * 1000) + pollSlackMs);
  return cancelled === undefined ? lost : AbortSignal.any([lost, cancelled]);
}

export function heldBy(error: unknown): string | undefined {
  return error instanceof ApiError || error instanceof CliError ? error.approval : undefined;
}

export function approvalLink({ client }: Pick<Requester, "client">, id: string): string {
  return new URL(`/console/${client.tenant}/approvals?id=${id}`, client.url).href;
}

export function announce(requester: Requester, id: string): void {
  note(`txco: waiting for approval ${id}: ${approvalLink(requester, id)}`);
  note(`txco: approvers can also use: ${commandLine(requester, ["approval", "show", id])}`);
}

/** As `onceApproved`, with the CLI's errors. `linkTo` gives the page of an approval that did not let it through. */
export function askPatiently<Answer>(
  ask: (again: boolean) => Promise<Answer>,
  waiting: Omit<Waiting, "heldBy">,
  linkTo?: (id: string) => string,
): Promise<Answer> {
  return onceApproved(ask, { ...waiting, heldBy }).catch((error: unknown) => {
    if (!(error instanceof NotApproved)) throw error;
    const { code, message, exitCode, approval } = error;
    throw new CliError(code, linkTo ? `${message}. See ${linkTo(approval)}` : message, exitCode, approval);
  });
}

/** The present sign-in may yet be long enough, so a failure here is left for the request that finds it ended. */
async function signInFor({ credential }: Requester, seconds: number): Promise<void> {
  await credential.extendPast?.(Date.now() + seconds * 1000).catch(() => false);
}

/** Signs in again whenever the credential would end first. */
function pollingAs(requester: Requester): Polling {
  const { client, credential } = requester;
  return {
    isPassing: (error) => isPassing(error) || (error instanceof CliError && error.code === "no_id_token"),
    async poll(id, timeout) {
      await signInFor(requester, timeout + 1);
      try {
        return (await client.call("approval/wait", { id, timeout }, { signal: pollSignal(timeout) })).state;
      } catch (error) {
        const ended = error instanceof ApiError && error.status === 401;
        if (ended && (await credential.extendPast?.(Number.POSITIVE_INFINITY))) return "pending";
        throw error;
      }
    },
  };
}

export interface MintWait {
  readonly wait?: number | undefined;
  readonly ttl?: number | undefined;
  /** Wraps each poll. A mint that is under way is never given up, or its grant would be left open. */
  readonly unlessInterrupted?: <Value>(poll: Promise<Value>) => Promise<Value>;
}

/** Mints, waiting for people if it is held. Giving up leaves the approval pending, for the next attempt to join. */
export function mintOnceApproved<Minted>(
  requester: Requester,
  { wait = 0, ttl = usualTtlSeconds, unlessInterrupted = (poll) => poll }: MintWait,
  mint: () => Promise<Minted>,
): Promise<Minted> {
  const { poll, isPassing } = pollingAs(requester);
  const ask = async (again: boolean): Promise<Minted> => {
    // A grant ends with its credential, of which the wait may have left little.
    if (again) await signInFor(requester, ttl);
    return mint();
  };
  const waiting: Omit<Waiting, "heldBy"> = {
    seconds: wait,
    isPassing,
    poll: (id, seconds) => unlessInterrupted(poll(id, seconds)),
    onHeld: (id) => announce(requester, id),
  };
  return askPatiently(ask, waiting, (id) => approvalLink(requester, id));
}
