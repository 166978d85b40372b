import { cpSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "playwright-core";
import { crewIn, team } from "../test/agents/support.js";
import { settled, signInLink, startBrowser } from "../test/support/browser.js";
import { scratch } from "../test/support/scratch.js";
import { atMost, type Figure } from "./figures.js";
import { longHistory } from "./long-history.js";
import { indexCaughtUp, type Ours, startOurs } from "./ours.js";
import { median } from "./wrk.js";

const loads = 3;
const workers = 50;
const generations = 20;

async function addTeam(node: Ours) {
  const crew = await crewIn(node, "default");
  for (let generation = 1; generation <= generations; generation++) {
    for (let number = 0; number < workers; number++) {
      const worker = await crew.spawn(`worker-${number}`);
      if (generation < generations) await worker.complete(await worker.apply(await worker.despawn()));
    }
  }
}

/** Each load is about another subject, so that no answer comes from a warm cache. */
async function viewsOf({ client }: Ours): Promise<Record<string, (load: number) => string>> {
  const { items } = await client.call("audit/trace", { type: "SandboxRefused", from: "45d", limit: loads });
  return {
    "overview of 90 days": () => "?from=90d",
    trace: () => "trace",
    "trace of a principal's refusals": (n) => `trace?principal=service:s${n + 40}&verdict=refuse`,
    "trace, with a decision open": (n) => `trace?before=${items[n].position + 1}&open=${items[n].position}`,
    "who held what": (n) => `holdings?row=${n * 300}`,
    "who held what, in the past": (n) => `holdings?row=${n * 300 + 100}&at=${70 - n * 20}d`,
    "a secret's timeline": (n) => `secret?name=SECRET_${n * 111 + 1}`,
    "delegation, with a tree open": (n) => `delegation?grant=${items[n].data.grant}`,
    "incident of a run": (n) => `incident?run=job-${n * 10_000}`,
    "incident of a principal": (n) => `incident?principal=service:s${n * 111}`,
    "incident of a secret": (n) => `incident?secret=SECRET_${n * 111 + 2}`,
    agents: (n) => `agents?team=${team}&agent=worker-${n}`,
  };
}

/** Runs in the page: notes when the frame after its last answer has been drawn. */
const stopwatch = `window.usable = new Promise((resolve) => {
  new MutationObserver(() => {
    if (!document.querySelector("h1") || document.querySelector("[aria-busy=true]")) return;
    requestAnimationFrame(() => setTimeout(() => resolve(performance.now())));
  }).observe(document, { subtree: true, childList: true, attributes: true });
})`;

async function loadMs(page: Page, url: string): Promise<number> {
  await page.goto(url);
  const ms = await page.evaluate<number>("window.usable");
  const problems = await page.getByRole("alert").allTextContents();
  if (problems.length > 0) throw new Error(`${url} failed: ${problems}`);
  return ms;
}

/** From the start of a full page load, with nothing cached, until every part of the page shows its answer. */
export async function consolePages(): Promise<Figure[]> {
  const data = join(scratch(), "data");
  cpSync(await longHistory(1_000_000), data, { recursive: true });
  const node = await startOurs({ data });
  await addTeam(node);
  await indexCaughtUp(node);
  const page = await (await startBrowser()).newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(await signInLink(node));
  await settled(page);
  await page.addInitScript(stopwatch);
  const figures: Figure[] = [];
  for (const [name, pathOf] of Object.entries(await viewsOf(node))) {
    const times = [];
    for (let load = 0; load < loads; load++)
      times.push(await loadMs(page, `${node.url}/console/default/${pathOf(load)}`));
    figures.push(
      { measure: `${name} (ms)`, value: median(times) },
      { measure: "  the slowest load (ms)", value: Math.max(...times), target: atMost(1000) },
    );
  }
  await node.stop();
  return figures;
}
