import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, team } from "../agents/support.js";
import { hostCrew } from "../agents/workers.js";
import { startNode } from "../support/chassis.js";
import { start, txcoBin } from "../support/processes.js";
import { writeFiles } from "../support/scratch.js";

const node = await startNode();

test.skipIf(process.platform !== "linux")("a worker gets its caller's variables and arguments exactly", async () => {
  const crew = await hostCrew(node);
  writeFiles(crew.project, { tells: "cat /proc/$$/environ /proc/$$/cmdline >told; mv told got" });
  const line = `exec env db.host=h RAW=$'a\\xff' "$0" agent spawn ${team} worker --grace 500ms -- sh tells $'b\\xfe'`;
  const env = { TXCO_DATA: crew.data, TXCO_SEAT: crew.seatFile(crew.lead) };
  expect(await start("bash", ["-c", line, txcoBin], { cwd: crew.project, env }).ended).toMatchObject({ code: 0 });
  const got = () => readFileSync(join(crew.project, "got"), "latin1").split("\0");
  await eventually(() => expect(got()).toEqual(expect.arrayContaining(["db.host=h", "RAW=a\xff", "b\xfe"])));
  expect(got().filter((entry) => entry.startsWith("TXCO__"))).toEqual([]);
});
