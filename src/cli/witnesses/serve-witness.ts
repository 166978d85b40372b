import { witnessNameShape } from "../../events/witnesses.js";
import { parseVerifierKey } from "../../keys/checkpoint.js";
import { address } from "../../runtime/settings.js";
import { createLog } from "../../server/log.js";
import { readTls } from "../../server/tls.js";
import { WitnessMemory } from "../../witness/memory.js";
import { usageError } from "../io/errors.js";
import { keysGiven } from "../io/key-input.js";
import { firstSignal } from "../serve-commands.js";
import type { Session } from "../session.js";

const logKeysMax = 10_000;

export interface ServeFlags {
  readonly addr: string;
  readonly log: readonly string[];
  readonly name?: string;
  readonly tlsCert?: string;
  readonly tlsKey?: string;
}

/** A witness has no default folder: the chassis's own would be the worst place for it. */
function identityOf({ data }: Session, name: string | undefined): { data: string; name: string | undefined } {
  if (!data) throw usageError("name the witness's own folder with --data");
  if (name === undefined || witnessNameShape.test(name)) return { data, name };
  throw usageError("--name must be 1 to 128 printable ASCII characters, with no space or +");
}

export function printWitnessKey(session: Session, chosenName: string | undefined): void {
  const { data, name } = identityOf(session, chosenName);
  const memory = new WitnessMemory(data, name);
  memory.close();
  if (session.json) session.record({ name: memory.name, key: memory.verifierKey });
  else process.stdout.write(`${memory.verifierKey}\n`);
}

export async function serveUntilSignalled(session: Session, flags: ServeFlags): Promise<void> {
  const identity = identityOf(session, flags.name);
  const listenOn = address.safeParse(flags.addr).data;
  if (listenOn === undefined) throw usageError("--addr must be HOST:PORT, such as 127.0.0.1:8090");
  if ((flags.tlsCert === undefined) !== (flags.tlsKey === undefined))
    throw usageError("--tls-cert and --tls-key go together");
  const complaint = "--log must be what `txco ledger key` prints (ORIGIN+ID+KEY), or a file of such keys";
  const logs = await keysGiven(flags.log, parseVerifierKey, complaint);
  if (logs.length > logKeysMax) throw usageError(`a witness takes at most ${logKeysMax} keys`);

  const { serveWitness } = await import("../../witness/serve.js");
  const signalled = firstSignal();
  const witness = await serveWitness({
    ...identity,
    address: listenOn,
    logs,
    tls: readTls({ settings: flags }),
    log: createLog("info"),
  });
  process.stdout.write(`txco witness is ready: ${witness.url}, key ${witness.key}\n`);
  await signalled;
  await witness.close();
}
