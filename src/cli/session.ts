import { readFileSync } from "node:fs";
import { type Command, InvalidArgumentError, Option } from "commander";
import { TxcoClient } from "../client/client.js";
import { readClientFile } from "../system/client-file.js";
import { dataFolder } from "../system/data-folder.js";
import { CliError, usageError } from "./io/errors.js";
import { type Column, type Format, printList, printRecord, survive } from "./io/output.js";
import { terminalText } from "./io/terminal-text.js";

export const unreachableExit = 69;

interface GlobalOptions {
  data?: string;
  tenant?: string;
  json?: boolean;
  format?: Format;
  /** Use the chassis of the data folder, whatever TXCO_URL and TXCO_TOKEN say. */
  local?: boolean;
}

/** What every command needs: the way to the chassis, and the way to print. */
export class Session {
  readonly #options: GlobalOptions;
  #client: TxcoClient | undefined;

  constructor(command: Command) {
    this.#options = command.optsWithGlobals();
  }

  get data(): string | undefined {
    return this.#options.data;
  }

  /** Undefined unless the user named one. */
  get chosenTenant(): string | undefined {
    return this.#options.tenant || process.env.TXCO_TENANT || undefined;
  }

  get tenant(): string {
    return this.chosenTenant ?? "default";
  }

  get format(): Format {
    return this.#options.json ? "json" : (this.#options.format ?? "table");
  }

  get json(): boolean {
    return this.format === "json";
  }

  get client(): TxcoClient {
    this.#client ??= this.#connect();
    return this.#client;
  }

  record(record: object): void {
    printRecord(record, this.json);
  }

  list<Item>(items: Iterable<Item> | AsyncIterable<Item>, columns: Column<Item>[], empty: string): Promise<void> {
    return printList(items, columns, { format: this.format, empty });
  }

  /** For an op whose result is a list: JSON shows the result as it is. */
  async listResult<Item>(result: { items: Item[] }, columns: Column<Item>[], empty: string): Promise<void> {
    if (this.json) this.record(result);
    else await this.list(result.items, columns, empty);
  }

  #connect(): TxcoClient {
    const { TXCO_CA_FILE, TXCO_RUN_GRANT, TXCO_SEAT } = process.env;
    const { TXCO_URL, TXCO_TOKEN }: NodeJS.ProcessEnv = this.#options.local ? {} : process.env;
    const { clientFile } = dataFolder(this.data);
    // Dispatched work is never admin by accident.
    const dispatched = Boolean(TXCO_RUN_GRANT || TXCO_SEAT);
    const local = dispatched ? undefined : readClientFile(clientFile);
    const url = TXCO_URL || local?.url;
    if (TXCO_RUN_GRANT && !TXCO_TOKEN?.trim() && !this.#options.local) throw insideRun(url);
    if (url === undefined) {
      const remote = `${this.#options.local ? "leave out `dev`, and " : ""}set TXCO_URL and TXCO_TOKEN`;
      const cause = dispatched
        ? `work that holds a run grant or a seat does not use client.json; ${remote}`
        : `no chassis has written ${clientFile}; start one with \`txco serve\` or \`txco dev\`, or ${remote}`;
      throw new CliError("unreachable", cause, unreachableExit);
    }
    if (!/^https?:\/\//.test(url) || !URL.canParse(url))
      throw usageError("TXCO_URL must be like http://127.0.0.1:8081");
    // The local admin's token goes to the local chassis alone.
    const token = TXCO_TOKEN?.trim() || (url === local?.url ? local.token : undefined);
    if (token === undefined) throw usageError("set TXCO_TOKEN; an admin makes one with: txco auth token create");
    if (!/^[!-~]+$/.test(token)) throw usageError("TXCO_TOKEN holds a character that no token has; copy it again");
    return new TxcoClient({ url, token, tenant: this.tenant, ca: TXCO_CA_FILE && readCa(TXCO_CA_FILE) });
  }
}

function insideRun(url: string | undefined): CliError {
  const message =
    "this is already inside a run, whose program holds no credential. " +
    'To open a sandbox here, name it in the outer --allow and use: "$TXCO_BIN" sandbox NAME -- PROGRAM. ' +
    "For anything else, give this command its own TXCO_URL and TXCO_TOKEN";
  return url === undefined ? new CliError("unreachable", message, unreachableExit) : usageError(message);
}

function readCa(file: string): Buffer {
  try {
    return readFileSync(file);
  } catch (error) {
    throw usageError(`TXCO_CA_FILE must name a PEM file: ${(error as Error).message}`);
  }
}

/** Adds a command with its description and the example that `--help` shows. */
export function addCommand(parent: Command, usage: string, description: string, example: string): Command {
  return parent.command(usage).description(description).addHelpText("after", `\nExample:\n  ${example}`);
}

/** As `addCommand`, for a command that lists. */
export function addListCommand(parent: Command, usage: string, description: string, example: string): Command {
  const format = new Option("--format <format>", "how to print the list").choices(["table", "json", "jsonl", "csv"]);
  return addCommand(parent, usage, description, example).addOption(format);
}

/** Adapts a handler to commander: it gets the session, the options, then the arguments. */
export function act<Options, Args extends unknown[]>(
  handler: (session: Session, options: Options, ...args: Args) => Promise<void>,
): (this: Command) => Promise<void> {
  return function (this: Command): Promise<void> {
    return handler(new Session(this), this.opts() as Options, ...(this.processedArgs as Args));
  };
}

/** Parses `A,B`. The option may also be repeated. */
export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((name) => name.trim())];
}

/** The chassis judges the range, so that its limits are stated in one place. */
export function number(text: string): number {
  if (!/^-?\d+(\.\d+)?$/.test(text)) throw new InvalidArgumentError("It must be a number.");
  return Number(text);
}

/** A remark for the person at the terminal. It never mixes with the data on stdout. */
export function note(text: string): void {
  survive(process.stderr).write(`${terminalText(text)}\n`);
}
