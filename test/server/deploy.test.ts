import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { parse, parseAllDocuments } from "yaml";
import { settingFields } from "../../src/runtime/settings.js";
import { version } from "../../src/system/version.js";
import { eventually, metric } from "../fleet/support.js";
import { startNode } from "../support/chassis.js";

const read = (file) => readFileSync(new URL(`../../deploy/${file}`, import.meta.url), "utf8");
let node;

beforeAll(async () => {
  node = await startNode();
});

test("a new node has each series that an alert names, with each label's value", async () => {
  const shown = await (await fetch(`${node.url}/metrics`)).text();
  const wanted = parse(read("prometheus/alerts.yaml"))
    .groups.flatMap(({ rules }) => rules)
    .flatMap(({ expr }) => [...expr.matchAll(/\b((?:txco|process|nodejs)_\w+)(?:\{(?!job)(\w+)[!=~]+"(.*?)"\})?/g)])
    .flatMap(([, name, label, values]) => values?.split("|").map((value) => `${name}{${label}="${value}"}`) ?? name);
  expect(wanted).toContain('txco_reactor_backlog{reactor="erasure"}');
  const series = new Set(shown.split("\n").flatMap((line) => [line.split(" ")[0], line.split(/[ {]/)[0]]));
  expect(wanted.filter((each) => !series.has(each))).toEqual([]);
});

test("the manifests set only real settings, probe real routes, and name this version", async () => {
  const documents = parseAllDocuments(read("kubernetes/txco.yaml")).map((document) => document.toJS());
  const [container] = documents.find(({ kind }) => kind === "StatefulSet").spec.template.spec.containers;
  const settings = Object.keys(settingFields).map((field) => `TXCO_${field.replace(/[A-Z]/g, "_$&").toUpperCase()}`);
  const set = `${read("Containerfile")} ${container.env.map(({ name }) => name)}`.match(/TXCO_\w+/g);
  expect(set.filter((name) => !settings.includes(name))).toEqual(["TXCO_DATA", "TXCO_CA_FILE"]);
  for (const probe of ["startupProbe", "livenessProbe", "readinessProbe"]) {
    expect((await fetch(node.url + container[probe].httpGet.path)).status).toBe(200);
  }
  expect(parse(read("kubernetes/kustomization.yaml")).images[0].newTag).toBe(version);
});

test("scrapes alone keep txco_ready true to the node", async () => {
  await eventually(async () => expect(await metric(node, "txco_ready")).toBe(1));
  rmSync(join(node.data, "ledger.db"));
  await eventually(async () => expect(await metric(node, "txco_ready")).toBe(0));
});
