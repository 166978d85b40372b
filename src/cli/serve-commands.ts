import { closeSync } from "node:fs";
import { constants } from "node:os";
import { isatty } from "node:tty";
import type { Command } from "commander";
import { type Settings, settingFields, settingsSchema } from "../runtime/settings.js";
import type { ServeOptions, Server } from "../server/serve.js";
import { describeIssues } from "../system/issues.js";
import { asSetting } from "./io/durations.js";
import { usageError } from "./io/errors.js";
import { act, addCommand, type Session } from "./session.js";
import { overwriteDriftOption } from "./stacks/stack-commands.js";

type Flags = Record<string, unknown>;

const keySources = ["secretMasterKey", "masterKeyCommand"];
/** The settings of a command that opens the store itself. */
export const storageFields = ["store", ...keySources, "masterKeyTimeout"];

function flagOf(field: string): string {
  return `--${field.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
}

function variableOf(field: string): string {
  return `TXCO_${field.replace(/[A-Z]/g, "_$&").toUpperCase()}`;
}

/** Adds the flags of the named settings, or of all. */
export function withSettingFlags(command: Command, fields: readonly string[] = Object.keys(settingFields)): Command {
  for (const [field, schema] of Object.entries(settingFields).filter(([name]) => fields.includes(name))) {
    const { value, repeats, description = "" } = schema.meta() ?? {};
    const flag = value ? `${flagOf(field)} <${value}>` : flagOf(field);
    if (repeats) command.option(flag, description, (next: string, earlier: string[] = []) => [...earlier, next]);
    else command.option(flag, description);
  }
  return command.addHelpText("after", "\nEach flag is also a variable: --secret-master-key is TXCO_SECRET_MASTER_KEY.");
}

/** A flag wins over its variable, and either flag for the master key over both of its variables. */
export function settingsOf(session: Session, flags: Flags): Settings {
  const overridden = keySources.some((field) => flags[field] !== undefined) ? keySources : [];
  const variable = (field: string): string | undefined =>
    overridden.includes(field) ? undefined : process.env[variableOf(field)] || undefined;
  const given = Object.entries(settingFields).map(([field, schema]) => [
    field,
    asSetting(schema.meta()?.value, flags[field] ?? variable(field)),
  ]);
  const parsed = settingsSchema.safeParse({ ...Object.fromEntries(given), data: session.data });
  if (!parsed.success) throw usageError(describeIssues(parsed.error, flagOf));
  return parsed.data;
}

/**
 * A second signal ends a shutdown that hangs. The listeners stay on, since the library that writes files atomically
 * kills the process when it finds that its own listener is the last.
 */
export function firstSignal(): Promise<void> {
  let heard = false;
  // A file that reaches its size limit is a failed write like any other.
  process.on("SIGXFSZ", () => {});
  return new Promise((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM"] as const) {
      process.on(signal, () => {
        if (heard) process.exit(128 + constants.signals[signal]);
        heard = true;
        resolve();
      });
    }
  });
}

/**
 * SIGHUP asks for a reload, which waits for the start. The answer resolves when it comes from a terminal that was
 * closed instead, since nobody is left there to stop the server.
 */
function reloadUntilHangup(starting: Promise<Server>): Promise<void> {
  const terminals = [0, 1, 2].filter(isatty);
  return new Promise((resolve) => {
    process.on("SIGHUP", () => {
      if (terminals.every(isatty)) return void starting.then((server) => server.reloadTls()).catch(() => {});
      // Node aborts at exit if it cannot restore a terminal's modes, unless the descriptor is closed.
      process.once("exit", () => {
        for (const descriptor of terminals.splice(0)) closeSync(descriptor);
      });
      resolve();
    });
  });
}

async function serveUntilSignalled(settings: Settings, options?: ServeOptions): Promise<void> {
  const { serve } = await import("../server/serve.js");
  let signalled: Promise<unknown> | undefined;
  const starting = serve(settings, {
    async beforeReady(node, admin) {
      await options?.beforeReady?.(node, admin);
      // Whoever sees client.json may signal at once.
      signalled = firstSignal();
    },
  });
  const hungUp = reloadUntilHangup(starting);
  const server = await starting;
  const { url, web_url } = server.client;
  process.stdout.write(`txco is ready: admin ${url}, web ${web_url}, data in ${server.chassis.storage.folder.root}\n`);
  await Promise.race([signalled, hungUp]);
  await server.close();
}

export function serveCommands(program: Command): void {
  withSettingFlags(addCommand(program, "serve", "run a chassis", "txco serve --data /var/lib/txco")).action(
    act((session, flags: Flags) => serveUntilSignalled(settingsOf(session, flags))),
  );

  const description = "run a chassis, apply the stacks in a folder, and apply them again on save";
  const dev = addCommand(program, "dev [dir]", description, "txco dev --allow-local-workspace --grant");
  withSettingFlags(dev.addOption(overwriteDriftOption())).action(
    act(async (session, { overwriteDrift, ...flags }: Flags, dir: string = ".") => {
      const { applyOnSave } = await import("./stacks/dev.js");
      // A person is reading, so the line for each request is left out unless asked for.
      const settings = settingsOf(session, { logLevel: process.env.TXCO_LOG_LEVEL ?? "warn", ...flags });
      await serveUntilSignalled(settings, { beforeReady: applyOnSave(dir, session.tenant, overwriteDrift === true) });
    }),
  );
}
