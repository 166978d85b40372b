import { execFileSync } from "node:child_process";
import { chromium, type Page } from "playwright-core";
import { atEnd } from "./clean-up.js";

/** The chromium on PATH, kept from reaching for anything by itself. */
export async function startBrowser(flags = []) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", ...quiet, ...flags] });
  atEnd(() => browser.close());
  return browser;
}

/** Resolves once the console shows a page, and none of its parts is waiting for an answer. */
export async function settled(page: Page) {
  await page.locator("body:has(h1):not(:has([aria-busy=true]))").waitFor();
}

export async function signInLink(node, client = node.client) {
  return node.url + (await client.call("console/link", {})).path;
}
