// Releases, mints, the launcher and memory, beside Vault's. The two take turns, so that they meet the same machine.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { start, txcoBin } from "../test/support/processes.js";
import { principal, setUpRelease, stack } from "../test/support/release.js";
import { scratch } from "../test/support/scratch.js";
import { atLeast, atMost, type Figure, memoryMiB } from "./figures.js";
import { measure, minting, type Ours, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { hasVault, startVault, type Vault, vaultBin } from "./vault.js";
import { type Load, medians, rounds } from "./wrk.js";

const shapes = [
  { name: "64 connections, 64 grants", connections: 64, grants: 64, target: atLeast(8), p99Target: atMost(1 / 3) },
  { name: "64 connections, one grant", connections: 64, grants: 1, target: atLeast(8) },
  { name: "one connection", connections: 1, grants: 1, target: atLeast(2) },
];

export async function inTurns(node: Ours, ourLoad: () => Load, vault: Vault | undefined, theirLoad: Load | undefined) {
  const [ours, theirs] = [[], []];
  for (let round = 0; round < rounds; round++) {
    ours.push(await measure(node, ourLoad()));
    if (vault && theirLoad) theirs.push(await vault.measure(theirLoad));
  }
  return [medians(ours), vault && medians(theirs)];
}

async function commandMs(command: string, env: Record<string, string>) {
  const file = join(scratch(), "times.json");
  const flags = ["-N", "--warmup", "3", "--runs", "30", "--export-json", file];
  const { code, stderr } = await start("hyperfine", [...flags, command], { env }).ended;
  if (code !== 0) throw new Error(`${command} failed: ${stderr}`);
  return JSON.parse(readFileSync(file, "utf8")).results[0].median * 1000;
}

async function launcher(node: Ours, socket: string, vault: Vault | undefined): Promise<Figure[]> {
  const [token] = await runTokens(node, 1);
  const value = await commandMs(`'${txcoBin}' sandbox github -- true`, {
    TXCO_RUN_GRANT: token,
    TXCO_GRANT_SOCK: socket,
  });
  const theirs = vault && { ...vault.env, VAULT_TOKEN: (await vault.tokens(1, 0))[0] };
  const against = theirs && (await commandMs(`'${vaultBin}' kv get -field=value kv/app`, theirs));
  const run = `'${txcoBin}' run --stack ${stack} --principal ${principal} --sandbox github -- true`;
  const runMs = await commandMs(run, { TXCO_DATA: node.data });
  return [
    { measure: "txco sandbox NAME -- true, against vault kv get (ms)", value, against, target: atMost(0.5) },
    { measure: "txco run … -- true, against vault kv get (ms)", value: runMs, against, target: atMost(1) },
  ];
}

export async function againstVault(): Promise<Figure[]> {
  const socket = join(scratch(), "private/grant.sock");
  const node = await startOurs({ flags: ["--grant", "--grant-socket", socket] });
  await setUpRelease(node.client, { secrets: { GITHUB_PAT: secretValue } });
  const vault = hasVault ? await startVault() : undefined;
  console.log(vault ? `The peer is Vault ${vault.version}.` : "Vault was not found; set VAULT_BIN to compare with it.");
  await measure(node, opening(node, await runTokens(node, 8), 64), 2);
  await vault?.measure(vault.reading(await vault.tokens(8), 64), 2);

  const figures: Figure[] = [];
  for (const { name, connections, grants, target, p99Target } of shapes) {
    const load = opening(node, await runTokens(node, grants), connections);
    const [ours, theirs] = await inTurns(
      node,
      () => load,
      vault,
      vault?.reading(await vault.tokens(grants), connections),
    );
    figures.push(
      { measure: `Releases a second, ${name}`, value: ours.rate, against: theirs?.rate, target },
      { measure: "  p50 (ms)", value: ours.p50Ms, against: theirs?.p50Ms },
      { measure: "  p99 (ms)", value: ours.p99Ms, against: theirs?.p99Ms, target: p99Target },
      { measure: "  the audit index's catch-up, counted above (ms)", value: ours.catchUpMs },
    );
  }
  const peak = (measure: string): Figure => {
    const [value, against] = [node, vault].map((server) => server && memoryMiB(server.process.child.pid, "VmHWM"));
    return { measure, value, against, target: atMost(1) };
  };
  figures.push(peak("Peak memory after the releases (MiB)"), ...(await launcher(node, socket, vault)));

  const [ours, theirs] = await inTurns(
    node,
    () => minting(node, 64),
    vault,
    vault?.minting(await vault.tokens(1, 0), 64),
  );
  figures.push({
    measure: "Mints a second, 64 connections",
    value: ours.rate,
    against: theirs?.rate,
    target: atLeast(6),
  });
  return [...figures, peak("Peak memory after the mints (MiB)")];
}

export async function bytesPerRelease(): Promise<Figure[]> {
  const node = await startOurs();
  await setUpRelease(node.client, { secrets: { GITHUB_PAT: secretValue } });
  const { requests } = await measure(node, opening(node, await runTokens(node, 64), 64));
  await node.stop();
  const { stdout } = await start("du", ["-sb", join(node.data, "projections")]).ended;
  return [
    { measure: "Bytes a release, in the ledger", value: statSync(join(node.data, "ledger.db")).size / requests },
    { measure: "Bytes a release, in the disposable projections", value: Number.parseInt(stdout, 10) / requests },
  ];
}
