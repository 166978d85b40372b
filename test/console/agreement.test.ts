import { beforeAll, describe, expect, test } from "vitest";
import { ledgerCrew } from "../agents/support.js";
import { capability, principals, randomHistory, secrets } from "../audit/random-history.js";
import { auditedTenant } from "../audit/support.js";
import { settled } from "../support/browser.js";
import { manualClock, startNode } from "../support/chassis.js";
import { mintToken, principal, setSecret } from "../support/release.js";
import { lacks } from "../support/scratch.js";
import { startService } from "../support/stack-runs.js";
import { consoleInChromium, patiently } from "./support.js";

const label = ({ version, scope }) => `v${version}${scope === "tenant" ? "" : ` of ${scope}`}`;
const recipient = ({ principal, stack, rule }) => principal ?? `the rule ${stack}/${rule}`;

/** As the pages word a tally, such as `v1 (2)`, in order of name. */
function tally(items, nameOf) {
  const names = items.map(nameOf);
  return [...new Set(names)].map((name) => `${name} (${names.filter((each) => each === name).length})`).sort();
}
const listed = (cell) => (/^(nobody|nothing)$/.test(cell) ? [] : cell.split(", ").sort());

describe.skipIf(lacks("chromium"))("the console agrees with the audit's answers", { timeout: 120_000 }, () => {
  const clock = manualClock();
  const ui = consoleInChromium(() => startNode({ clock, grantRefusalWindow: "1s" }));
  const { visit, panel, press, rows, positions, textOf } = ui;

  const marks = () => ui.page.locator(".grid td a").evaluateAll((links) => links.map(({ title }) => title).sort());

  async function allPositions() {
    await settled(ui.page);
    const found = await positions();
    const older = ui.page.locator("button[aria-disabled=false]", { hasText: "Older" });
    if ((await older.count()) === 0) return found;
    await older.click();
    await expect.poll(positions, patiently).not.toEqual(found);
    return [...found, ...(await allPositions())];
  }

  async function follow(link) {
    await link.click();
    await panel("Events, newest first").waitFor();
    return allPositions();
  }

  describe.each([11, 12])("on the generated history %i", (seed) => {
    let ask;
    let moments;
    const holdersOf = async (subject) => {
      const { items, others } = await ask("holders", subject);
      return [...items, ...others];
    };

    beforeAll(async () => {
      const { client } = await randomHistory(ui.node, clock, { seed, steps: 200 });
      ask = (question, params) => client.call(`audit/${question}`, params);
      await ui.signIn(client);
      const { position } = await ask("trace", { last: 1 });
      const disabled = (await ask("trace", { type: "PrincipalDisabled" })).items.slice(0, 1);
      moments = [position >> 1, position, ...disabled.map((event) => event.position)].map((at) => `@${at}`);
    });

    test("the grid has a mark for each holder and each rule's use, and no other", async () => {
      for (const at of moments) {
        const holders = (await Promise.all(principals.map((principal) => holdersOf({ principal, at })))).flat();
        const expected = holders.map(({ principal, name, disabled, since, handed, live_run_grant_count: live }) => {
          const grant = `${disabled ? "disabled, " : ""}${since ? "" : "no "}standing grant`;
          const runs = live > 0 ? `, ${live} live run grant${live > 1 ? "s" : ""}` : "";
          return `${principal}, ${name}: ${grant}, ${handed ? "was" : "never"} handed it${runs}`;
        });
        const uses = (await ask("releases", { to: at })).items.filter(({ kind }) => kind === "rule_use");
        expected.push(...new Set(uses.map(({ secret }) => `A rule, a feed or a source had used ${secret}`)));
        await visit(`holdings?at=${at}`);
        expect(await marks(), at).toEqual(expected.sort());
        expect(expected.join()).toContain(capability);
      }
    });

    test("a secret's page has its holders' states, and who received each version", async () => {
      for (const [turn, to] of moments.entries()) {
        for (const secret of [secrets[turn], secrets[(turn + 1) % 3]]) {
          const [holders, { items }] = [await holdersOf({ secret, at: to }), await ask("releases", { secret, to })];
          await visit(`secret?name=${secret}&to=${to}`);
          const shown = (await rows("Holders")).map(([name, state, live, received]) => {
            return [name, state, Number.parseInt(live || "0", 10), listed(received)];
          });
          const expected = principals.map((name) => {
            const {
              since,
              disabled,
              live_run_grant_count: live = 0,
            } = holders.find((each) => each.principal === name) ?? {};
            // The answer leaves out one who neither holds it nor ever had it, disabled or not.
            const unheld = disabled === undefined ? expect.stringMatching(/revoked|disabled/) : "revoked";
            const received = items.filter((each) => each.principal === name);
            return [name, disabled ? "disabled" : since ? "holds" : unheld, live, tally(received, label)];
          });
          expect(shown, `${secret} ${to}`).toEqual(expected);

          const received = (await rows("Versions")).flatMap(([version, , , , , , by]) =>
            listed(by).map((each) => `${version} to ${each}`),
          );
          expect(received.sort()).toEqual(tally(items, (each) => `${label(each)} to ${recipient(each)}`));
          const latest = [...new Set(items.map(({ position }) => position))].reverse().slice(0, 8);
          expect(await positions()).toEqual(latest);
        }
      }
    });

    test("each tile counts what its link lists", async () => {
      const { items } = await ask("releases", {});
      const ofKind = (kind) => items.filter((each) => each.kind === kind).map(({ position }) => position);
      const { items: events } = await ask("trace", { verdict: "refuse" });
      const refusals = events.filter(({ type }) => /Refus/.test(type)).map(({ position }) => position);
      const links = [
        [() => ui.tile("Releases").getByRole("link").first(), ofKind("release"), [...new Set(ofKind("release"))]],
        [() => ui.tile("Releases").getByRole("link", { name: "opening" }), [...new Set(ofKind("release"))]],
        [() => ui.tile("Capability calls").getByRole("link"), ofKind("capability_call")],
        [() => ui.tile("Refusals").getByRole("link"), refusals],
      ];
      for (const [link, counted, traced = counted] of links) {
        await visit("");
        expect(Number.parseInt(await link().innerText(), 10)).toBe(counted.length);
        expect(await follow(link())).toEqual(traced.toReversed());
      }
      expect(refusals.length).toBeLessThan(events.length);
    });

    test("an incident lists what was received once, and its Trace link leads to each of those hand-overs", async () => {
      const { items: all } = await ask("releases", {});
      const { items: mints } = await ask("trace", { type: "RunGrantMinted" });
      const { items: runs } = await ask("runs", {});
      const [{ run, principal }] = all.filter(({ kind }) => kind === "release");
      const credential = mints.find(({ actor }) => actor.kind === "stack").actor.id;
      const under = (grants) => all.filter(({ grant, chain }) => [grant, ...chain].some((id) => grants.includes(id)));
      const suspects = [
        [{ run }, (await ask("releases", { run })).items],
        [{ principal }, under(runs.filter((each) => each.principal === principal).map(({ grant }) => grant))],
        [{ secret: "ALPHA" }, all.filter(({ secret }) => secret === "ALPHA")],
        [{ credential }, (await ask("releases", { credential })).items],
      ];
      for (const [suspect, expected] of suspects) {
        await visit(`incident?${new URLSearchParams(suspect)}`);
        const received = await rows("Received");
        const named = [...received, ...(await rows("Rotation list")), ...(await rows("Called"))].map(([name]) => name);
        for (const [name] of await rows("Within reach, and not received")) expect(named).not.toContain(name);
        const traced = await follow(panel("Rotation list").getByRole("link", { name: "Trace", exact: true }));
        expect(traced).toEqual([...new Set(expected.map(({ position }) => position))].reverse());
        const versions = tally(
          expected.filter(({ secret }) => secret),
          (each) => `${each.secret} ${label(each)}`,
        );
        expect(received.map(([secret, version, , , times]) => `${secret} ${version} (${times})`).sort()).toEqual(
          versions,
        );
      }
    });
  });

  const holding = { principal, kind: "secret", name: "GITHUB_PAT" };
  const allowAll = { _grant: { "100/glass.txcl": "EMIT @grant.res.allow = true" } };

  test("a secret's page tells a revoked version from a rotated one, and a grant's reason from its revoke's", async () => {
    const tenant = await ui.newTenant();
    await tenant.call("grant/revoke", holding);
    await tenant.call("grant/put", { ...holding, reason: "for the launch" });
    await tenant.call("grant/revoke", { ...holding, reason: "the launch is over" });
    await tenant.call("grant/put", holding);
    await tenant.call("principal/disable", { principal });
    await setSecret(tenant.client, "GITHUB_PAT", "the-second");
    await tenant.client.call("secret/revoke", { name: "GITHUB_PAT" });
    await visit("secret?name=GITHUB_PAT");
    expect((await rows("Versions")).map((row) => row.slice(0, 2).join(" "))).toEqual(["v2 revoked", "v1 rotated"]);
    expect((await rows("Holders"))[0].slice(0, 2)).toEqual([principal, "disabled"]);
    const [whyGranted, , whyRevoked] = (await rows("Standing grants"))[1].slice(3);
    expect([whyGranted, whyRevoked]).toEqual(["for the launch", "the launch is over"]);
  });

  test("on a young ledger, each tick is under the version that was handed over", async () => {
    const tenant = await ui.newTenant();
    const run = await tenant.release();
    for (const value of ["the-second", "the-third"]) {
      clock.advance(1300);
      await setSecret(tenant.client, "GITHUB_PAT", value);
      clock.advance(400);
      await run.open();
    }
    clock.advance(4000);
    await visit("secret?name=GITHUB_PAT");
    const ticks = await ui.page.locator(".track .tick").all();
    expect(ticks).toHaveLength(3);
    for (const [at, tick] of ticks.entries()) {
      const { x, width } = await tick.boundingBox();
      const bar = await ui.page.locator(".span", { hasText: `v${at + 1}` }).boundingBox();
      expect(await tick.getAttribute("title")).toContain(`1 release of v${at + 1}`);
      expect(x + width / 2).toBeGreaterThan(bar.x - 1);
      expect(x + width / 2).toBeLessThan(bar.x + bar.width);
    }
  });

  test("a secret that only a rule uses is in the grid, and its page counts each use", async () => {
    const tenant = await ui.newTenant();
    await setSecret(tenant.client, "HOOK_KEY", "the-hook-key");
    const { url } = await startService();
    const rule = `EXEC "${url}/hook" WITH secrets.headers.Authorization.secret = "HOOK_KEY"`;
    await tenant.apply({ notify: { "100/send.txcl": rule } });
    for (const _ of [1, 2, 3]) await tenant.dispatch("notify", {});
    await visit("holdings?name=hook");
    await ui.page.getByRole("link", { name: "A rule, a feed or a source had used HOOK_KEY" }).waitFor();
    await ui.page.getByRole("link", { name: "HOOK_KEY", exact: true }).click();
    await expect.poll(positions, patiently).toHaveLength(3);
    expect((await rows("Versions"))[0].slice(4)).toEqual(["0", "3", "the rule notify/100/send.txcl (3)"]);
  });

  test("the grid has a holder whom a rule allowed with no standing grant, and what its call had a rule use", async () => {
    const { url } = await startService();
    const crm = {
      "CAPS/crm.lookup.yaml": "description: look up\n",
      "100/ask.txcl": `EXEC "${url}/crm" WITH secrets.headers.Authorization.secret = "CRM_KEY"`,
    };
    const tenant = await ui.newTenant({ stacks: { ...allowAll, crm } });
    await setSecret(tenant.client, "CRM_KEY", "the-crm-key");
    const { token } = await mintToken(tenant.client);
    expect(await tenant.client.present(token, "/v1/cap/crm.lookup", '{"input":{}}')).toMatchObject({ status: 200 });
    await visit("holdings?name=crm");
    expect(await marks()).toEqual([
      "A rule, a feed or a source had used CRM_KEY",
      `${principal}, CRM_KEY: no standing grant, never handed it, and its capability calls had it used`,
      `${principal}, crm.lookup: no standing grant, was handed it`,
    ]);
    await visit("secret?name=CRM_KEY");
    expect(await rows("Holders")).toEqual([
      [principal, "no standing grant", "", "nothing; its capability calls had it used 1 time", ""],
    ]);
  });

  test("a secret that a suspect's child received as another principal is not also listed as not received", async () => {
    const tenant = await ui.newTenant();
    await tenant.call("principal/create", { principal: "service:guest" });
    await tenant.call("grant/put", { ...holding, principal: "service:guest" });
    const { grant } = await mintToken(tenant.client, { run: "host", budget: 5, ttl: 600 });
    await tenant.release({ principal: "service:guest", parent: grant.id, budget: 2, ttl: 60 });
    await visit(`incident?principal=${principal}`);
    expect(await rows("Rotation list")).toHaveLength(1);
    expect(await rows("Within reach, and not received")).toEqual([]);
    expect(await follow(panel("Rotation list").getByRole("link", { name: "Trace", exact: true }))).toHaveLength(1);
  });

  test("Next change stops at a disable, and passes over what the search hides", async () => {
    const tenant = await ui.newTenant();
    const { position: start } = await tenant.ask("trace", { last: 1 });
    await tenant.call("principal/create", { principal: "service:other" });
    await tenant.call("grant/put", { ...holding, principal: "service:other" });
    await tenant.call("principal/disable", { principal: "service:other" });
    await tenant.call("principal/disable", { principal });
    await visit(`holdings?principal=release&at=@${start}`);
    await press("Next change");
    await textOf(ui.page.locator(".grid tbody")).toContain("disabled");
    const { position } = (await tenant.events("PrincipalDisabled")).at(-1);
    expect(new URL(ui.page.url()).searchParams.get("at")).toBe(`@${position}`);
  });

  test("the chart's first bar counts what its trace lists, though the period begins inside its day", async () => {
    // It signs in only once: a second link to an open page reloads it later than `signIn` would wait.
    const tenant = await auditedTenant(ui.node);
    for (const hours of [0, 2]) {
      clock.advance(hours * 3_600_000);
      await tenant.release();
    }
    clock.advance(90 * 86_400_000 - 3_600_000);
    await ui.signIn(tenant.client);
    await visit("?from=90d");
    const chart = ui.page.getByRole("slider", { name: /over time/ });
    await chart.press("Home");
    await expect.poll(() => chart.getAttribute("aria-valuetext"), patiently).toMatch(/:\d\d to .* UTC: 1 release/);
    await chart.press("Enter");
    await textOf(panel("Events, newest first")).toContain("SandboxOpened");
    expect(await ui.page.getByRole("row", { name: /SandboxOpened/ }).count()).toBe(1);
  });

  test("refused credentials and controls, and a count of repeats, are in the tile and its trace", async () => {
    const crew = await ledgerCrew(ui.node);
    await (await crew.spawn()).despawn({ generation: 9 });
    const { token } = await crew.admin.call("token/create", { role: "auditor" });
    const auditor = ui.node.clientFor({ tenant: crew.tenant, token });
    for (const _ of [1, 2, 3]) await expect(auditor.call("secret/generate", { name: "NOT_THEIRS" })).rejects.toThrow();
    await ui.signIn(crew.admin);
    clock.advance(2000);
    await textOf(ui.tile("Refusals").getByRole("link")).toBe("3");
    await follow(ui.tile("Refusals").getByRole("link"));
    expect((await rows("Events, newest first")).map(([, , type, story]) => `${type} ${story.split(" ")[0]}`)).toEqual([
      "OpRefusalsRepeated refuse",
      "CredentialRefused refuse",
      "ControlRequested refuse",
    ]);
  });

  test("a From in the future is an error, never an all-clear", async () => {
    const tenant = await ui.newTenant();
    await tenant.release({ run: "suspect" });
    await visit("incident?run=suspect&from=2062-03-02");
    expect(await ui.page.getByRole("alert").innerText()).toContain("from: the period has not begun");
    expect(await panel("Rotation list").count()).toBe(0);
    await expect(tenant.ask("incident", { run: "suspect", from: "2062-03-02" })).rejects.toThrow("has not begun");
  });
});
