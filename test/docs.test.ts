import { existsSync, readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { start } from "./support/processes.js";

const root = new URL("..", import.meta.url);
const read = (page) => readFileSync(new URL(page, root), "utf8");
const pages = readdirSync(new URL("docs", root), { recursive: true })
  .filter((file) => file.endsWith(".md"))
  .map((file) => `docs/${file}`);

test("the event reference is what `npm run docs` writes", async () => {
  const generator = fileURLToPath(new URL("scripts/event-reference.js", root));
  expect(read("docs/reference/events.md")).toBe((await start(process.execPath, [generator, "--print"]).ended).stdout);
});

test("the README lists every page", () => {
  expect(pages.filter((page) => !read("README.md").includes(`(${page})`))).toEqual([]);
});

test.each(["README.md", ...pages])("every link in %s leads to a file", (page) => {
  const links = [...read(page).matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, link]) => link);
  expect(links.filter((link) => !existsSync(new URL(link, new URL(page, root))))).toEqual([]);
});
