import { describe, expect, test } from "vitest";
import { checkExposure } from "./exposure-law.js";
import { law } from "./law.js";
import { checkIntent } from "./lease-laws.js";
import { Episode } from "./simulator/episode.js";

/** Runs the product on one node, until a law notices what `sabotage` has done to its database. */
function runWith(sabotage) {
  const episode = new Episode(18, () => {});
  sabotage(episode.leasing.database);
  return episode.run(1000);
}

const done = async () => new Map();

function losesWhatItMade(database) {
  database.made = (name) => database.held.delete(name);
}

describe(law.recalled, { timeout: 600_000 }, () => {
  test.each([
    ["confirms what it did not destroy", { destroy: done }, "though confirmed as gone"],
    ["never lets a revocation through", { destroy: () => Promise.reject(new Error("no")) }, "outlives its grant"],
    ["confirms what it did not extend", { extend: done }, "not extended"],
    ["hides what a backup brought back", { list: async () => [] }, "no sweep found it"],
  ])("a database that %s breaks it", async (_, methods, problem) => {
    const run = runWith((database) => Object.assign(database, methods));
    await expect(run).rejects.toThrow(RegExp(`${law.recalled}.*${problem}`));
  });

  test("a live run that loses its credential breaks it", async () => {
    await expect(runWith(losesWhatItMade)).rejects.toThrow(RegExp(`${law.recalled}.*a live run lost it`));
  });
});

describe(law.intended, { timeout: 600_000 }, () => {
  test("a credential that the stored events do not name yet breaks it", () => {
    const stored = (type, name) => ({ body: JSON.stringify({ type, data: { name } }) });
    const before = [stored("LeaseRequested", "other"), stored("LeaseIssued", "role")];
    expect(() => checkIntent("role", [...before, stored("LeaseRequested", "role")])).not.toThrow();
    expect(() => checkIntent("role", before)).toThrow(law.intended);
  });

  test("a database that makes a credential which nobody recorded breaks it", async () => {
    const run = runWith((database) => {
      const { made } = database;
      database.made = (name) => made(`${name}_twin`);
    });
    await expect(run).rejects.toThrow(law.intended);
  });
});

test(`an audit that takes a live lease for revoked breaks the law that ${law.exposed}`, async () => {
  const episode = new Episode(18, () => {});
  await episode.run(300);
  const { events } = episode.referee;
  expect(() =>
    checkExposure(
      events.filter(({ type }) => type !== "LeaseRevoked"),
      events,
    ),
  ).toThrow(law.exposed);
}, 600_000);
