import { join } from "node:path";
import { expect, test } from "vitest";
import { StateFile } from "../../src/ledger/state-file.js";
import { scratch } from "../support/scratch.js";
import { times } from "../support/tenant.js";

const frontier = (size) => ({ size, peaks: [] });

function halfFlushed() {
  const path = join(scratch(), "state.db");
  const file = StateFile.open(path);
  times(10, (index) => file.tables.runs.set(`${index}`, "old"));
  expect(file.flush(frontier(1), 6)).toBe(false);
  return { path, file };
}

test("a flush that is cut short leaves the file as it was", () => {
  const { path, file } = halfFlushed();
  file.close();
  const reopened = StateFile.open(path);
  expect([reopened.frontier.size, reopened.tables.runs.scan()]).toEqual([0, []]);
  reopened.close();
});

test("a flush in slices takes in what changed between them", () => {
  const { path, file } = halfFlushed();
  file.tables.runs.set("0", "new");
  file.tables.runs.delete("1");
  const expected = file.tables.runs.scan();
  expect([expected.length, file.flush(frontier(2), 6)]).toEqual([9, true]);
  file.close();
  const reopened = StateFile.open(path);
  expect([reopened.frontier.size, reopened.tables.runs.scan()]).toEqual([2, expected]);
  reopened.close();
});
