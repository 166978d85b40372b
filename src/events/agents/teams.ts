import * as z from "zod";
import { count, event, fingerprint, instant, ordinal, sealedRef } from "../fields.js";
import { idOf, text } from "../names.js";

const nameBytesMax = 255;
export const messageBytesMax = 64 * 1024;
export const messagesPerEventMax = 500;
/** For one imported message, and for the bodies of one batch together. */
export const importedBytesMax = 1024 * 1024;
export const importItemsMax = 100;
const importedRegistrationsMax = 32;

/** A team's or an agent's name as the ledger keeps it. It is lenient, since early agmsg checked nothing. */
export const storedName = text(nameBytesMax).regex(/^[^\p{Cc}\p{Cs}]+$/u, {
  error: "must not be empty, or hold a control character",
});

/** A name that is chosen here. */
export const newName = storedName.refine((name) => !/^(\.\.?$|-)|[/\\]/.test(name), {
  error: "must not be . or .., start with -, or hold a slash",
});

export const agentType = text(64).min(1);
export const filePath = text(4096).min(1);
export const teamMode = z.enum(["dormant", "preparing", "typed", "maintenance"]);
export type TeamMode = z.infer<typeof teamMode>;

/** A machine, as its key file names it. */
export const hostId = idOf("hst");

/** One agmsg install: its real path, and the machine that it is on. */
export const install = z.strictObject({ host: hostId, root: filePath });
export type Install = z.infer<typeof install>;

export const workplace = z.strictObject({ type: agentType, project: filePath });
export type Workplace = z.infer<typeof workplace>;

export const member = { team: storedName, agent: storedName };

/** One registration of one seat. `generation` counts the name's registrations, and `fence` the team's. */
export const controller = z.strictObject({ seat: idOf("sea"), agent: storedName, generation: ordinal, fence: ordinal });
export type Controller = z.infer<typeof controller>;

export const importedMessage = z.strictObject({
  origin: text(255).min(1),
  from: text(nameBytesMax),
  to: text(nameBytesMax),
  sent_at: instant,
  read: z.boolean(),
});

export const agentEvents = {
  TeamCreated: event("A team exists. One that comes from an agmsg install is dormant, and any other is typed.", {
    team: storedName,
    source: install.optional(),
  }),
  TeamModeChanged: event("The team's mode changed, and controls must now name this protocol epoch.", {
    team: storedName,
    mode: teamMode,
    epoch: ordinal,
  }),
  TeamContested: event("A second agmsg install has a team of this name, or with `withdrawn` no longer has.", {
    team: storedName,
    rival: install,
    withdrawn: z.boolean(),
  }),
  SeatIssued: event("A seat exists: the credential of an agent, or of the watcher of the spawn that it `watches`.", {
    seat: idOf("sea"),
    watches: idOf("spn").optional(),
    fingerprint,
  }),
  AgentJoined: event("The seat holds this name in the team.", {
    ...member,
    ...controller.shape,
    ...workplace.shape,
  }),
  AgentImported: event("An agmsg roster has this name. No seat holds it, so it has no authority.", {
    ...member,
    registrations: z.array(workplace).max(importedRegistrationsMax),
  }),
  ControllerRevoked: event("The registration controls nothing from here on. It comes before the registration ends.", {
    team: storedName,
    ...controller.shape,
  }),
  AgentLeft: event("The registration ended. A seat ends with its last one.", {
    ...member,
    cause: z.enum(["left", "rebound"]),
  }),
  MessageSent: event("An agent sent a message, which this event's position names. The body is sealed, and is data.", {
    team: storedName,
    from: storedName,
    to: storedName,
    body: sealedRef,
  }),
  MessageImported: event("A message was copied from agmsg, where `origin` names it. Its sender is only a label.", {
    team: storedName,
    ...importedMessage.shape,
    body: sealedRef,
  }),
  MessagesRead: event("The messages at these positions are no longer unread.", {
    team: storedName,
    messages: z.array(count).max(messagesPerEventMax),
  }),
};
