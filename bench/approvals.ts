// From sending the last vote to the program's first output, for each way in which `txco run` can be held.
import { approvalTenant, holdEverything } from "../test/approvals/support.js";
import { atMost, type Figure, timed } from "./figures.js";
import { startOurs } from "./ours.js";

const starts = Number(process.env.BENCH_STARTS ?? 21);

export async function approvals(): Promise<Figure[]> {
  const node = await startOurs();
  const [byFile, byRule] = [await approvalTenant(node), await approvalTenant(node, { stacks: holdEverything })];
  const program = ["--", "echo", "started"];
  const launcher = ["sh", "-c", '"$TXCO_BIN" sandbox --wait 1m dev -- echo started'];
  const ways = [
    ["A held mint", byFile, ["--sandbox", "prod", "--wait", "1m", ...program]],
    ["A held opening", byRule, ["--sandbox", "dev", "--wait", "1m", ...program]],
    ["`txco sandbox --wait`", byRule, ["--allow", "dev", "--", ...launcher]],
  ] as const;

  const figures: Figure[] = [];
  for (const [way, tenant, flags] of ways) {
    const env = { TXCO_URL: node.url, TXCO_TOKEN: tenant.tokens.kim, TXCO_TENANT: tenant.name };
    const times: number[] = [];
    for (let round = 0; round < starts; round++) {
      const run = node.startCli(["run", ...flags], { env });
      const [, id] = await run.prints(/waiting for approval (apr_\w+)/);
      await tenant.approve(id, "sue");
      times.push(await timed(() => Promise.all([tenant.approve(id, "sid"), run.prints(/^started/)])));
      await run.ended;
    }
    times.sort((one, other) => one - other);
    figures.push(
      { measure: `${way}: last vote to start, median (ms)`, value: times[starts >> 1] },
      { measure: "  The slowest (ms)", value: times[starts - 1], target: atMost(1000) },
    );
  }
  return figures;
}
