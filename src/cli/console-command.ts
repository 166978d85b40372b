import type { Command } from "commander";
import { usageError } from "./io/errors.js";
import { act, addCommand, note, type Session } from "./session.js";

/** Only the view is taken from a shared address: the link's code must go to no host but the chassis's. */
function viewOf(session: Session, address: string): string {
  const { pathname = "", search = "" } = URL.parse(address, session.client.url) ?? {};
  const [, tenant, page = ""] = /^\/console\/([a-z0-9_-]+)(?:\/([a-z]*))?$/.exec(pathname) ?? [];
  if (tenant === undefined) throw usageError("give the address of a console page, as the browser shows it, in quotes");
  if (tenant !== session.client.tenant)
    throw usageError(`that page is of the tenant ${tenant}; add: --tenant ${tenant}`);
  return `/console/${tenant}/${page}${search}`;
}

export function consoleCommand(program: Command): void {
  const description = "print a one-time link that signs a browser in to the audit console";
  addCommand(program, "console", description, "txco console --tenant acme")
    .argument("[page]", "the address of a console page, for the link to lead to")
    .action(
      act(async (session, _flags: object, page?: string) => {
        const view = page === undefined ? undefined : viewOf(session, page);
        const { path, expires_at } = await session.client.call("console/link", {});
        const link = new URL(path, session.client.url);
        const url = view === undefined ? link.href : new URL(view + link.hash, link).href;
        if (session.json) return session.record({ url, expires_at });
        process.stdout.write(`${url}\n`);
        note("Open this link within five minutes. It works once.");
      }),
    );
}
