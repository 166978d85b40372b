import { setUpRelease } from "../test/support/release.js";
import { atLeast, type Figure } from "./figures.js";
import { measure, opening, runTokens, secretValue, startOurs } from "./ours.js";
import { medians, rounds } from "./wrk.js";

const refuse = "EMIT @grant.res.allow = false";
const fiveRules = {
  "100/depth.txcl": `WHEN @grant.depth > 2 ${refuse}`,
  "100/hours.txcl": `WHEN @grant.name == "PROD_DB_DSN" && (@grant.time.hour < 7 || @grant.time.hour >= 20) ${refuse}`,
  "100/scratch.txcl": `WHEN @grant.run =~ /^(tmp|scratch)-/ ${refuse}`,
  "200/people.txcl": 'WHEN @grant.principal.kind == "user" && @grant.secret.pull != "any" EMIT @grant.res.hold = true',
  "300/services.txcl": `WHEN @grant.principal.kind == "service" && @grant.proposed.allow == true
    && @grant.checks.allowlist == true && @grant.checks.standing == true EMIT @grant.res.allow = true`,
};

export async function withRules(): Promise<Figure[]> {
  const node = await startOurs();
  const runs = { ruled: [], plain: [] };
  for (let round = 0; round <= rounds; round++) {
    for (const [name, stacks] of Object.entries({ plain: {}, ruled: { _grant: fiveRules } })) {
      await node.client.call("stack/apply", { stacks: {}, prune: true });
      await setUpRelease(node.client, { secrets: { GITHUB_PAT: secretValue }, stacks });
      const load = opening(node, await runTokens(node, 64), 64);
      if (round === 0) await measure(node, load, 2);
      else runs[name].push(await measure(node, load));
    }
  }
  const [value, against] = [runs.ruled, runs.plain].map((all) => medians(all).rate);
  return [{ measure: "Releases a second with five _grant rules, against none", value, against, target: atLeast(0.7) }];
}
