import { post, signIn } from "./api.js";
import { currentRoute, href, pathTo } from "./route.js";
import { takeWantedPage } from "./shared-page.js";

/** In this tab's own storage, so that no other tab, and no link from elsewhere, can finish a sign-in. */
const item = "sign-in";

export async function issuersOf(tenant: string, signal: AbortSignal): Promise<string[]> {
  return (await post("issuers", {}, signal, tenant)).json();
}

/** Leaves for the issuer, which sends the browser back to the page `callback`. */
export async function beginSignOn(issuer: string, tenant: string): Promise<void> {
  const { url, secrets } = await (
    await post("authorize", { issuer, origin: location.origin }, undefined, tenant)
  ).json();
  const { page, query } = currentRoute();
  sessionStorage.setItem(item, JSON.stringify({ issuer, secrets, wanted: pathTo(page, query, tenant) }));
  location.assign(url);
}

/** Whatever comes of it, the address becomes that of the page that asked for the sign-in. */
export async function finishSignOn(): Promise<void> {
  const callback = location.href;
  const { wanted, ...flow } = JSON.parse(sessionStorage.getItem(item) ?? "{}");
  sessionStorage.removeItem(item);
  history.replaceState(null, "", wanted ?? href(""));
  if (wanted === undefined) throw new Error("that sign-in was not begun in this tab; sign in again");
  await signIn({ ...flow, callback });
  takeWantedPage();
}
