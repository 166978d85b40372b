import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { exposure } from "../../src/audit/questions/exposure.js";
import { findings } from "../../src/audit/questions/findings.js";
import { linesOf, verify } from "../proof/support.js";
import { indexOf } from "./support.js";

const kept = (name) => fileURLToPath(new URL(`../fixtures/report-1/${name}`, import.meta.url));

test("a signed report of the first format is recomputed by that format's rules", async () => {
  const key = readFileSync(kept("key"), "utf8").trim();
  expect(await verify([kept("report"), kept("export"), "--key", key])).toMatchObject({ code: 0, ok: true });
});

test("a value that was stored under new keys with no comparison is in doubt until it is stored again", () => {
  const events = linesOf(kept("export")).map((line) => JSON.parse(line));
  const later = events.find(({ data }) => data.name === "LATER");
  const storedAgain = { ...later, position: events.length, data: { ...later.data, version: 2, same_as: [] } };
  const index = indexOf([...events, storedAgain]);
  const notRotated = (at) =>
    findings(index, { kind: "not_rotated", at })
      .items.map(({ name }) => name)
      .sort();
  const before = `@${events.length - 1}`;
  expect(notRotated(before)).toEqual(["GITHUB_PAT", "LATER", "OTHER"]);
  expect(exposure(index, { at: before }).warnings).toMatchObject([{ kind: "same_value" }, { kind: "not_comparable" }]);
  expect(notRotated(undefined)).toEqual(["GITHUB_PAT", "OTHER"]);
  index.close();
});
