import { cpSync } from "node:fs";
import { join } from "node:path";
import { scratch, writeFiles } from "../test/support/scratch.js";
import { times } from "../test/support/tenant.js";
import { atMost, type Figure, timed } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, type Ours, runTokens, startOurs } from "./ours.js";

const events = Number(process.env.BENCH_EVENTS ?? 1_000_000);
const [stacks, secretsEach, people, groups] = [200, 10, 500, 50];

const handleAt = (index: number) => `person-${index % people}`;
const secretsOf = (stack: number) => times(secretsEach, (index) => `KEY_${stack}_${index}`);

/** In the second edition, a person moves on from each group and each `app` sandbox takes over a secret. */
function filesOf(edition: number) {
  const members = (group: number) =>
    times(people / groups, (index) => handleAt((group * people) / groups + index + edition));
  const sandbox = (names: string[]) => `env:\n${names.map((name) => `  ${name}: secret:${name}\n`).join("")}`;
  const access = (stack: number) => `principals:
  service:app-${stack}:
    sandboxes: [app, deploy]
    actors:
      - { workload: { issuer: ci, claims: { repository_id: ${stack}, ref: refs/heads/main } }, node_class: reviewed }
      - { group: team-${stack % groups}, sandboxes: [app] }
      - { person: ${handleAt(stack)}, until: 2099-01-31 }
pull: ${edition === 0 ? "any" : "reviewed"}
editors: [{ group: team-${stack % groups} }]
`;
  return Object.fromEntries([
    [
      "TENANT.yaml",
      `issuers:\n  ci: { url: "https://ci.example.com", audience: txco }\ngroups:\n` +
        times(groups, (group) => `  team-${group}: { members: [${members(group).join(", ")}] }\n`).join(""),
    ],
    ...times(stacks, (stack) => [
      [`app-${stack}/ACCESS.yaml`, access(stack)],
      [`app-${stack}/SANDBOXES/app.yaml`, sandbox(secretsOf(stack).slice(0, 7 + edition))],
      [`app-${stack}/SANDBOXES/deploy.yaml`, sandbox(secretsOf(stack).slice(7 + 2 * edition))],
    ]).flat(),
  ]);
}

async function addPeopleAndSecrets({ client }: Ours) {
  await Promise.all(times(people, (index) => client.call("person/add", { handle: handleAt(index) })));
  for (let stack = 0; stack < stacks; stack++) {
    const secrets = secretsOf(stack).map((name) => ({ name, value_base64: btoa(crypto.randomUUID()) }));
    await client.call("secret/import", { secrets }, { stack: `app-${stack}` });
  }
}

/** Times the whole command, while one connection asks for a release again as soon as it has the last. */
async function besideReleases(node: Ours, token: string, name: string, args: string[]): Promise<Figure[]> {
  await indexCaughtUp(node);
  let [running, slowestMs] = [true, 0];
  const releasing = (async () => {
    while (running) slowestMs = Math.max(slowestMs, await timed(() => node.client.open(token, ["github"])));
  })();
  const ms = await timed(() => node.json(args));
  running = false;
  await releasing;
  return [
    { measure: `${name} (ms)`, value: ms, target: atMost(5000) },
    { measure: "  the slowest release meanwhile (ms)", value: slowestMs, target: atMost(100) },
  ];
}

export async function access(): Promise<Figure[]> {
  const [data, folder] = [join(scratch(), "data"), scratch()];
  cpSync(await longHistory(events), data, { recursive: true });
  const node = await startOurs({ data });
  await addPeopleAndSecrets(node);
  const [token] = await runTokens(node, 1);
  for (let release = 0; release < 500; release++) await node.client.open(token, ["github"]);
  const figures: Figure[] = [];
  for (const [edition, name] of ["200 new stacks", "an edit of all 200"].entries()) {
    writeFiles(folder, filesOf(edition));
    figures.push(...(await besideReleases(node, token, `plan, ${name}`, ["plan", folder])));
    figures.push(...(await besideReleases(node, token, `apply, ${name}`, ["apply", folder])));
  }
  await node.stop();
  return figures;
}
