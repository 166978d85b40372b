import type { Command } from "commander";
import { act, addCommand, note } from "../session.js";

export function consoleCommand(program: Command): void {
  const description = "print a one-time link that signs a browser in to the read-only audit console";
  addCommand(program, "console", description, "txco console --tenant acme").action(
    act(async (session) => {
      const { path, expires_at } = await session.client.call("console/link", {});
      const url = new URL(path, session.client.url).href;
      if (session.json) return session.record({ url, expires_at });
      process.stdout.write(`${url}\n`);
      note("Open this link within five minutes. It works once.");
    }),
  );
}
