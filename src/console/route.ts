import { useEffect, useState } from "preact/hooks";

export type PageName =
  "" | "trace" | "holdings" | "secret" | "people" | "delegation" | "incident" | "agents" | "approvals";

/** All of a view's state is in its URL, so that any view can be shared. */
export type Query = Readonly<Record<string, string | undefined>>;
export type Changes = Readonly<Record<string, string | number | undefined>>;

export interface Route {
  readonly page: string;
  readonly query: Query;
}

export const lastTenantItem = "tenant";
export const tenant = location.pathname.split("/")[2] || localStorage.getItem(lastTenantItem) || "default";

export function currentRoute(): Route {
  const given = [...new URLSearchParams(location.search)].filter(([, value]) => value !== "");
  return { page: location.pathname.split("/")[3] ?? "", query: Object.fromEntries(given) };
}

export function pathTo(page: string, query: Changes, inTenant: string): string {
  const given = Object.entries(query).flatMap(([name, value]) => ((value ?? "") === "" ? [] : [[name, `${value}`]]));
  const search = new URLSearchParams(given).toString().replace(/%(3A|40|2F)/g, decodeURIComponent);
  return `/console/${inTenant}/${page}${search && `?${search}`}`;
}

export function href(page: PageName, query: Changes = {}): string {
  return pathTo(page, query, tenant);
}

/** This view, with some of its query changed. */
export function here(changes: Changes = {}): string {
  const { page, query } = currentRoute();
  return pathTo(page, { ...query, ...changes }, tenant);
}

/** It has the event `asked`, for when every answer on the page is wanted afresh. */
export const askedAgain = new EventTarget();

export function askAgain(): void {
  askedAgain.dispatchEvent(new Event("asked"));
}

/** To go to the view that is shown is to ask its questions again. */
export function go(url: string, how: "pushState" | "replaceState" = "pushState"): void {
  const stays = url === here();
  history[stays ? "replaceState" : how](null, "", url);
  dispatchEvent(new PopStateEvent("popstate"));
  if (stays) askAgain();
}

function follow(event: MouseEvent): void {
  const url = (event.target as Element).closest("a")?.getAttribute("href");
  if (!url?.startsWith("/console/") || event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(url);
}

export function useRoute(): Route {
  const [route, setRoute] = useState(currentRoute);
  useEffect(() => {
    const mounted = new AbortController();
    addEventListener("popstate", () => setRoute(currentRoute()), mounted);
    addEventListener("click", follow, mounted);
    return () => mounted.abort();
  }, []);
  return route;
}

export function wholeNumber(text: string | undefined): number | undefined {
  return /^\d{1,15}$/.test(text ?? "") ? Number(text) : undefined;
}

/** A command to paste into a shell, which acts on the tenant that this page shows. */
export function txco(words: string): string {
  return `txco ${words}${tenant === "default" ? "" : ` --tenant ${tenant}`}`;
}

export function shellWord(text: string): string {
  return /^[\w.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}
