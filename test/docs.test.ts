import { existsSync, readdirSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { start } from "./support/processes.js";

const root = new URL("..", import.meta.url);
const read = (page) => readFileSync(new URL(page, root), "utf8");
const indexPage = "docs/README.md";
const pages = readdirSync(new URL("docs", root), { recursive: true })
  .filter((file) => file.endsWith(".md"))
  .map((file) => `docs/${file}`);

test("the event reference is what `npm run docs` writes", async () => {
  const generator = fileURLToPath(new URL("scripts/event-reference.js", root));
  expect(read("docs/reference/events.md")).toBe((await start(process.execPath, [generator, "--print"]).ended).stdout);
});

const withoutCode = (page) => read(page).replace(/^ *```.*?^ *```$/gms, "");

/** Each link of a page to a file of the project, as written and as a URL. */
function linksOf(page) {
  const links = [...withoutCode(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)];
  return links.map(([, link]) => ({ link, url: new URL(link, new URL(page, root)) }));
}

/** The anchors that GitHub gives a page's headings. A repeated one gets a number. */
function anchorsOf(page) {
  const names = [...withoutCode(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
  return names.map((name, index) => {
    const earlier = names.slice(0, index).filter((other) => other === name).length;
    return earlier === 0 ? `#${name}` : `#${name}-${earlier}`;
  });
}

test("the index lists every page", () => {
  const listed = linksOf(indexPage).map(({ url }) => url.href);
  expect(pages.filter((page) => page !== indexPage && !listed.includes(new URL(page, root).href))).toEqual([]);
});

test.each(["README.md", "stacks/README.md", ...pages])("every link in %s leads to a file and its heading", (page) => {
  const leadsThere = (url) => existsSync(url) && (url.hash === "" || anchorsOf(url).includes(url.hash));
  const broken = linksOf(page).filter(({ url }) => !leadsThere(url));
  expect(broken.map(({ link }) => link)).toEqual([]);
});
