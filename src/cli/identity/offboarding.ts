import type { ExposureAnswer, TakenAlong } from "../../audit/answers.js";
import { ApiError } from "../../client/transport.js";
import type { OpResult } from "../../server/api.js";
import { counted } from "../../wording/counts.js";
import {
  issued,
  live,
  printLeases,
  printSection,
  received,
  rotateCommand,
  stored,
  toRotate,
} from "../audit/sections.js";
import { commandLine } from "../io/command-line.js";
import { printLine } from "../io/output.js";
import { paged } from "../io/paged.js";
import { note, type Session } from "../session.js";

type Disabled = OpResult<"person/disable">;

/** What a person who has left still knows or can reach. */
interface Aftermath
  extends Pick<ExposureAnswer, "stored" | "issued" | "leases" | "warnings" | "live_run_grants" | "position"> {
  readonly run_grants_ended: readonly TakenAlong[];
  readonly received: ExposureAnswer["items"];
  readonly rotate: (ExposureAnswer["rotate"][number] & { readonly command: string })[];
}

async function grantsEnded(
  { client }: Session,
  { handle, credentials_revoked: revoked }: Disabled,
): Promise<TakenAlong[]> {
  if (revoked.length === 0) return [];
  const asked = { person: handle, type: "CredentialRevoked", last: revoked.length };
  const ended: TakenAlong[] = [];
  for await (const event of paged((cursor) => client.call("audit/trace", { ...asked, cursor }))) {
    ended.push(...(event.ended ?? []));
  }
  return ended;
}

async function aftermathOf(session: Session, disabled: Disabled): Promise<Aftermath> {
  const exposure = await session.client.call("audit/exposure", { person: disabled.handle });
  const { warnings, live_run_grants, position } = exposure;
  return {
    run_grants_ended: await grantsEnded(session, disabled),
    received: exposure.items.filter(({ rotate }) => rotate),
    stored: exposure.stored.filter(({ rotate }) => rotate),
    issued: exposure.issued,
    leases: (exposure.leases ?? []).filter(({ state }) => state !== "revoked"),
    rotate: exposure.rotate.map((version) => ({ ...version, command: rotateCommand(session, version) })),
    ...{ warnings, live_run_grants, position },
  };
}

async function printOffboarding(session: Session, disabled: Disabled, after: Aftermath): Promise<void> {
  const { handle, changed, credentials_revoked: revoked, named_in: files } = disabled;
  const ended = `${counted(revoked.length, "credential")} and ${counted(after.run_grants_ended.length, "live run grant")}`;
  await printLine(changed ? `Disabled ${handle}, and ended ${ended}.` : `${handle} was disabled already.`);
  await printLine("");
  await printSection("Received, and still current:", after.received, received);
  await printLeases("Leases that are not revoked yet", after.leases);
  if (after.stored.length > 0) await printSection(`Set by ${handle}, and still current:`, after.stored, stored);
  if (after.issued.length > 0)
    await printSection(`Issued by ${handle}, who may have kept them:`, after.issued, issued(session));
  if (after.live_run_grants.length > 0) {
    await printSection(`Begun by ${handle} and minted by others, and not ended:`, after.live_run_grants, [
      ...live,
      {
        header: "END IT WITH",
        value: ({ grant, stack }) => commandLine(session, ["delegate", "revoke", grant, "--stack", stack]),
      },
    ]);
  }
  await printSection("Must be rotated:", after.rotate, toRotate(session));
  // With their access ended, having had an older version as well changes nothing.
  for (const { kind, message } of after.warnings) if (kind !== "received_replacement") note(`Warning: ${message}`);
  if (files.length > 0) note(`These give ${handle} nothing now, and can be removed: ${files.join(", ")}`);
}

/** Safe to run again, and then it lists what is still to do. */
export async function offboard(session: Session, _options: object, person: string): Promise<void> {
  const disabled = await session.client.call("person/disable", { person });
  const after = await aftermathOf(session, disabled).catch((error: unknown) => {
    const again = commandLine(session, ["person", "disable", disabled.handle]);
    if (error instanceof ApiError)
      note(
        `${disabled.handle} is disabled, but what to rotate is not known yet. To list it, an operator runs: ${again}`,
      );
    throw error;
  });
  if (session.json) session.record({ ...disabled, ...after });
  else await printOffboarding(session, disabled, after);
}
