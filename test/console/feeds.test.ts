import { describe, expect, test } from "vitest";
import { answering, declare, reaches, startReceiver } from "../feeds/support.js";
import { startNode } from "../support/chassis.js";
import { lacks } from "../support/scratch.js";
import { consoleInChromium, patiently } from "./support.js";

describe.skipIf(lacks("chromium"))("a feed in the console", { timeout: 120_000 }, () => {
  const ui = consoleInChromium(() => startNode());

  test("is on the overview with its error and its finding, and on the page of its secret", async () => {
    const [{ client }, { url }] = [await ui.newTenant(), await startReceiver(answering(410))];
    await declare(client, { siem: { url, format: "ocsf", authorization: "secret:GITHUB_PAT" } });
    await reaches(client, { state: "disabled" });
    await ui.visit("");
    await expect
      .poll(() => ui.rows("Feeds"), patiently)
      .toEqual([["siem", "disabled", `ocsf to ${url}`, expect.any(String), "", expect.stringContaining("410")]]);
    await ui.page.getByText("the feed siem has delivered nothing").waitFor();
    await ui.visit("secret?name=GITHUB_PAT");
    await ui.page.getByRole("link", { name: "the feed siem", exact: true }).waitFor();
  });
});
