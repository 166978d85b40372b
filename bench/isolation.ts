// What isolation adds to a start. The two kinds take turns, so that they meet the same machine.
import { principal, setUpRelease, stack } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atMost, type Figure, timed } from "./figures.js";
import { startOurs } from "./ours.js";

const starts = Number(process.env.BENCH_STARTS ?? 41);

async function compare(
  what: string,
  isolated: () => Promise<unknown>,
  plain: () => Promise<unknown>,
): Promise<Figure[]> {
  const times: [number[], number[]] = [[], []];
  for (let round = 0; round < starts; round++) {
    times[0].push(await timed(isolated));
    times[1].push(await timed(plain));
  }
  const [value, against] = times.map((all) => all.sort((one, other) => one - other)[all.length >> 1]);
  return [
    { measure: `${what}, isolated and not, median (ms)`, value, against },
    { measure: "  What isolation adds (ms)", value: value - against, target: atMost(100) },
  ];
}

export async function isolation(): Promise<Figure[]> {
  const nodes = await Promise.all(
    ["isolated", "local"].map((how) => startOurs({ flags: [`--allow-${how}-workspace`] })),
  );
  const job = { "1/a.txcl": 'EXEC "workspace://build/exec" WITH command = "true"' };
  for (const { client } of nodes) await setUpRelease(client, { stacks: { job } });
  const cwd = scratch();

  const run = (flags: string[]) => async () => {
    const args = ["run", ...flags, "--stack", stack, "--principal", principal, "--sandbox", "github", "--", "true"];
    const { code, stderr } = await nodes[0].cli(args, { cwd });
    if (code !== 0) throw new Error(stderr);
  };
  const [isolated, plain] = nodes.map(({ client }) => async () => {
    const envelope = await client.call("stack/dispatch", { stack: "job" });
    if (envelope._workspace.exit !== 0) throw new Error(JSON.stringify(envelope.workspace));
  });
  return [
    ...(await compare("`txco run -- true`", run(["--isolate"]), run([]))),
    ...(await compare("A rule's command", isolated, plain)),
  ];
}
