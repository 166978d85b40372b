import type { OpParams, OpResult } from "#built/server/api.js";
import type { ConsoleOp } from "#built/server/console/routes.js";
import type { Visitor } from "#built/server/console/session-routes.js";
import { lastTenantItem, tenant } from "./route.js";

export type { ConsoleOp, OpParams, OpResult, Visitor };

/** It has the events `ended`, for when the chassis no longer knows this session, and `forbidden`. */
export const session = new EventTarget();

export class SignedOut extends Error {}
export class NotFound extends Error {}
/** The same question may well be answered in a moment. */
export class Outage extends Error {}

export function keyItem(ofTenant: string): string {
  return `key ${ofTenant}`;
}

function unreachable(): never {
  throw new Outage("the chassis cannot be reached; check that it is running");
}

export async function post(path: string, body: unknown, signal?: AbortSignal, to: string = tenant): Promise<Response> {
  const headers = { "content-type": "application/json", "txco-console-key": localStorage.getItem(keyItem(to)) ?? "" };
  const request = { method: "POST", headers, body: JSON.stringify(body), signal };
  const response = await fetch(`/console/${to}/${path}`, request).catch(unreachable);
  if (response.ok) return response;
  // A proxy's error page is not JSON.
  const { error } = await response.json().catch(() => ({}));
  const message = error?.message ?? `the chassis answered ${response.status}`;
  if (response.status >= 500 || response.status === 429) throw new Outage(message);
  if (error?.code === "not_found") throw new NotFound(message);
  if (response.status === 403) session.dispatchEvent(new Event("forbidden"));
  if (response.status !== 401) throw new Error(message);
  session.dispatchEvent(new Event("ended"));
  throw new SignedOut(message);
}

export async function call<Name extends ConsoleOp>(
  op: Name,
  params: OpParams<Name>,
  signal?: AbortSignal,
): Promise<OpResult<Name>> {
  return (await post(`ops/${op}`, params, signal)).json().catch(unreachable);
}

export async function signIn(
  proof: { code: string } | { token: string } | { callback: string },
  to: string = tenant,
): Promise<void> {
  const { key } = await (await post("sign-in", proof, undefined, to)).json();
  localStorage.setItem(keyItem(to), key);
  localStorage.setItem(lastTenantItem, to);
}

export async function visitor(): Promise<Visitor | undefined> {
  if (localStorage.getItem(keyItem(tenant)) === null) return undefined;
  return (await post("visitor", {})).json();
}

export async function signOut(): Promise<void> {
  // Without its key the cookie is useless, so this signs out even when the chassis is away.
  await post("sign-out", {}).catch(() => undefined);
  localStorage.removeItem(keyItem(tenant));
  location.reload();
}
