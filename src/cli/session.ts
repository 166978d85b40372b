import { type Command, InvalidArgumentError, Option } from "commander";
import { TxcoClient } from "../client/client.js";
import { terminalText } from "../system/terminal-text.js";
import { findConnection } from "./credentials/connection.js";
import type { Connection, Credential } from "./credentials/credential.js";
import { type Column, type Format, printList, printRecord, survive } from "./io/output.js";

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
  #connection: Connection | undefined;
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

  /** For work on a data folder. `client.tenant` may be another: the one that the user signed in to. */
  get tenant(): string {
    return this.chosenTenant ?? "default";
  }

  get format(): Format {
    return this.#options.json ? "json" : (this.#options.format ?? "table");
  }

  get json(): boolean {
    return this.format === "json";
  }

  get connection(): Connection {
    const { data, local = false } = this.#options;
    this.#connection ??= findConnection({ data, tenant: this.chosenTenant, local });
    return this.#connection;
  }

  get credential(): Credential {
    return this.connection.credential;
  }

  get client(): TxcoClient {
    const { credential, ...endpoint } = this.connection;
    this.#client ??= new TxcoClient({ ...endpoint, token: () => credential.token() });
    return this.#client;
  }

  record(record: object): void {
    printRecord(record, this.json);
  }

  list<Item>(items: Iterable<Item> | AsyncIterable<Item>, columns: Column<Item>[], empty: string): Promise<void> {
    return printList(items, columns, { format: this.format, empty });
  }

  /** For an op whose result is a list: JSON shows the result as it is. */
  async listResult<Item, Rest>(
    result: Rest & { items: Item[] },
    columns: Column<Item>[],
    empty: string,
  ): Promise<void> {
    if (this.json) this.record(result);
    else await this.list(result.items, columns, empty);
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
