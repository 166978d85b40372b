import { beforeAll, describe, expect, test } from "vitest";
import { ApprovalLaw } from "./approval-law.js";
import { law } from "./law.js";
import { Episode, seedsPerRound } from "./simulator/episode.js";

const outcomeTypes = { mint: "RunGrantMinted", call: "CapabilityCalled" };
/** For a mint and a call: the history before it, and its events from `ApprovalUsed` to its outcome. */
const approved = {};

beforeAll(async () => {
  for (let seed = 13; !approved.mint || !approved.call; seed += seedsPerRound) {
    const episode = new Episode(seed, () => {});
    await episode.run(600);
    const { events } = episode.referee;
    for (const { rid, position } of events.filter(({ type }) => type === "ApprovalUsed")) {
      const own = events.slice(position).filter((event) => event.rid === rid);
      const kind = Object.keys(outcomeTypes).find((one) => outcomeTypes[one] === own.at(-1).type);
      approved[kind] ??= { before: events.slice(0, position), own };
    }
  }
}, 600_000);

/** Checks the history with `edit` made to the events of the approved request. */
function checkWith(kind, edit) {
  const approvalLaw = new ApprovalLaw();
  const { before, own } = approved[kind];
  for (const event of [...before, ...edit(own)]) approvalLaw.observe(event);
}

const amended = (event, data) => ({ ...event, data: { ...event.data, ...data } });
const outcomeWith = (data) => (own) => own.with(-1, amended(own.at(-1), data));
const useWith = (data) => (own) => own.with(0, amended(own[0], data));
const after = (type, dataOf) => (own) => [{ type, rid: "earlier", data: dataOf(own[0].data) }, ...own];

describe(law.approved, () => {
  test.each(["mint", "call"])("an approved %s keeps it", (kind) => {
    expect(() => checkWith(kind, (own) => own)).not.toThrow();
  });

  test.each([
    ["mint", "is used twice", (own) => [...own, ...own]],
    ["call", "is used twice", (own) => [...own, ...own]],
    ["mint", "goes ahead again on one use", (own) => [...own, ...own.slice(1)]],
    ["call", "goes ahead again on one use", (own) => [...own, ...own.slice(1)]],
    ["mint", "has another budget", outcomeWith({ budget: 999 })],
    ["mint", "has another principal", outcomeWith({ principal: "service:other" })],
    ["mint", "has other sandboxes", outcomeWith({ sandboxes: [] })],
    ["mint", "is someone else's", outcomeWith({ identity: { person: "other" } })],
    ["mint", "outlasts its approval", outcomeWith({ expires_at: "2030-01-01T00:00:00.000Z" })],
    ["call", "is of another capability", outcomeWith({ name: "other.call" })],
    ["call", "has another input", useWith({ input: { keys: "other", mac: "other" } })],
    ["mint", "has no votes", useWith({ approvers: [] })],
    ["mint", "comes too late", (own) => own.map((event) => ({ ...event, at: "2030-01-01T00:00:00.000Z" }))],
    ["mint", "follows a denial", after("ApprovalDenied", ({ approval }) => ({ approval }))],
    ["mint", "counts a disabled approver", after("PersonDisabled", ({ approvers }) => ({ person: approvers[0] }))],
  ])("a %s that %s breaks it", (kind, _how, edit) => {
    expect(() => checkWith(kind, edit)).toThrow(law.approved);
  });
});
