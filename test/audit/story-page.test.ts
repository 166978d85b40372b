import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { storyLines, withFilesCounted } from "../../src/cli/audit/story-page.js";
import { newId } from "../../src/system/ids.js";

const at = "2026-03-01T10:00:00.123Z";

function told(events, columns?: number) {
  const placed = events.map((event, position) => ({ at, rid: "rid_a", type: "Any", position, ...event }));
  return Readable.from(storyLines(withFilesCounted(Readable.from(placed)), columns)).toArray();
}

test("a request's time and id are given once, and the files of an apply are counted", async () => {
  const file = { type: "StackFileStored", story: "stored" };
  expect(await told([file, file, file, { story: "applied" }, { ...file, rid: "rid_b" }])).toEqual([
    "2026-03-01T10:00:00Z  rid_a",
    "      @0  stack files were stored, in 3 events from here",
    "      @3  applied",
    "2026-03-01T10:00:00Z  rid_b",
    "      @4  stored",
  ]);
});

test("an id is shortened only when it was the last given with that end, and never in a user's words", async () => {
  const id = newId("rgr");
  const alike = newId("rgr").slice(0, -6) + id.slice(-6);
  const stories = [id, `${id}: "see ${id}"`, alike, id].map((story) => ({ story }));
  const lines = (await told(stories)).slice(1).map((line) => line.slice(10));
  expect(lines).toEqual([id, `rgr_…${id.slice(-6)}: "see ${id}"`, alike, id]);
});

test("on a terminal a line wraps inside its margin, so no text can pass for a position", async () => {
  expect((await told([{ story: `${"a".repeat(39)} @9 forged` }], 50)).slice(1)).toEqual([
    `      @0  ${"a".repeat(39)}`,
    "          @9 forged",
  ]);
});
