import { here, href, tenant } from "./route.js";

/** Long enough to fetch a sign-in link, and too short to surprise anyone on another day. */
const keptMs = 30 * 60_000;
const item = `wanted ${tenant}`;

/** A sign-in link may be opened in another tab, which must learn what this one was asked to show. */
export function keepWantedPage(): void {
  if (here() !== href("")) localStorage.setItem(item, JSON.stringify({ path: here(), until: Date.now() + keptMs }));
}

/** Where a sign-in leads: to the page that it names, or else to the one that asked for it. */
export function takeWantedPage(): string {
  const { path, until = 0 } = JSON.parse(localStorage.getItem(item) ?? "{}");
  localStorage.removeItem(item);
  return here() === href("") && until > Date.now() ? path : here();
}
