import { type Command, InvalidArgumentError, Option } from "commander";
import { act, addCommand } from "../session.js";
import type { LoginFlags } from "./login.js";
import { logout } from "./logout.js";
import { whoami } from "./whoami.js";

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError("It must be from 0 to 65535.");
  return Number(text);
}

export function loginCommands(program: Command): void {
  const signsIn = "sign in at your identity provider, and remember the chassis and tenant";
  addCommand(program, "login [url]", signsIn, "txco login https://txco.example.com --tenant acme")
    .option("--issuer <name>", "where to sign in, if the tenant has several issuers for people")
    .option("--device", "sign in with a code, in a browser on another machine")
    .addOption(
      new Option("--port <port>", "where the browser comes back to, on 127.0.0.1 (default: any that is free)")
        .argParser(port)
        .conflicts("device"),
    )
    .action(
      act(async (session, flags: LoginFlags, url?: string) => (await import("./login.js")).login(session, flags, url)),
    );

  addCommand(program, "logout [url]", "revoke your sign-in, with its run grants, and forget it", "txco logout").action(
    act(logout),
  );
  addCommand(program, "whoami", "say who you are to the chassis, and what you may run", "txco whoami").action(
    act(whoami),
  );
}
