import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { eventually, team } from "../agents/support.js";
import { hostCrew, politeProgram, stubbornProgram } from "../agents/workers.js";
import { startNode } from "../support/chassis.js";
import { writeFiles } from "../support/scratch.js";
import { cannotIsolate, daemons, processesWith, uniqueSleep } from "./support.js";

const node = await startNode();

describe.skipIf(cannotIsolate)("agent spawn --isolate", () => {
  test.each([
    ["ends at TERM", politeProgram, "30s"],
    ["ignores TERM", stubbornProgram, "1s"],
  ])("the teardown of a worker that %s leaves nothing alive", async (_, program, grace) => {
    const crew = await hostCrew(node);
    const seconds = uniqueSleep();
    const worker = await crew.launch({
      flags: ["--isolate", "--grace", grace],
      program: `${daemons(seconds)} ${program}`,
    });
    await eventually(() => expect(processesWith(seconds)).toHaveLength(2));
    expect((await crew.despawn()).json.state).toBe("completed");
    expect(processesWith(seconds)).toEqual([]);
    expect(worker.signals()).toBe("TERM\n");
    await worker.gone();
  });

  test("it has its seat for messages, and nothing else of the chassis's, the host's or its lead's", async () => {
    const crew = await hostCrew(node);
    const leadSeat = join(crew.project, "lead.seat");
    writeFiles(crew.project, { "lead.seat": readFileSync(crew.seatFile(crew.lead)) });
    const program = `cat lead.seat ${crew.data}/agents/host.key >seen 2>/dev/null; echo "$OTHER$TXCO_DATA$ASKED" >>seen
      "$TXCO_BIN" agent spawn "$TXCO_TEAM" inner -- true 2>refusal; : >started
      "$TXCO_BIN" agent watch "$TXCO_TEAM" | while read -r line; do "$TXCO_BIN" agent send "$TXCO_TEAM" lead "got \${line##* }"; done`;
    const env = { TXCO_SEAT: leadSeat, OTHER: "other", ASKED: "asked" };
    await crew.launch({ flags: ["--isolate", "--pass-env", "ASKED"], program, env });
    await crew.agent(["send", team, "worker", "ping"]);
    await eventually(async () => expect((await crew.agent(["history", team])).json.items.at(-1).body).toBe("got ping"));
    expect(readFileSync(join(crew.project, "seen"), "utf8")).toBe("asked\n");
    expect(readFileSync(join(crew.project, "refusal"), "utf8")).toContain(
      "an isolated worker may only use its own seat",
    );
    expect((await node.cli(["--tenant", crew.tenant, "trace"])).stdout).toContain("(isolated, that host says)");
    expect((await crew.despawn()).code).toBe(0);
  });

  test("a mount that holds the host's folder is refused, and nothing starts", async () => {
    const crew = await hostCrew(node);
    const { code, stderr } = await crew.agent(
      crew.spawnArgs({ flags: ["--isolate", "--mount", join(crew.data, "..")] }),
    );
    expect({ code, stderr }).toEqual({
      code: 2,
      stderr: expect.stringContaining("contains the chassis's data folder"),
    });
    expect(crew.started()).toBe(false);
  });
});
