import { StoreError } from "./store.js";

export interface ServerUrl {
  /** The whole URL, password included. It is for the driver alone. */
  readonly text: string;
  /** The URL without its user, password and options. */
  readonly description: string;
  readonly scheme: string;
  readonly username: string;
  readonly password: string;
  readonly hosts: readonly { readonly address: string; readonly port: number | undefined }[];
  readonly path: string;
  readonly options: URLSearchParams;
}

// `new URL` cannot read a list of hosts, and its error holds the password. No @ may follow the hosts: it would mean
// that part of a password was about to be taken for a host or a path, and shown.
const serverUrl = /^([a-z+]+):\/\/(?:([^:/?#]*)(?::([^/?#]*))?@)?([^/?#@]*)(?:\/([^?#@=&]*))?(?:\?([^#@]*))?$/i;
const hostAndPort = /^([\w.%-]+|\[[\da-f:.]+\])(?::(\d{1,5}))?$/i;
const portMax = 65535;

/** The error never quotes the URL, since nobody can tell which part of a malformed one is the password. */
export function badUrl(problem: string): StoreError {
  return new StoreError("rejected", `The store's URL is not valid: ${problem}.`);
}

/** The file that a URL names, or undefined if it names a server. */
export function sqliteFileOf(url: string): string | undefined {
  const text = url.trim();
  if (!/^sqlite:/i.test(text)) return undefined;
  const file = text.slice("sqlite:".length);
  if (file === "" || file === ":memory:") throw badUrl("name the ledger's file, as in sqlite:/var/lib/txco/ledger.db");
  if (/^\/\/(?!\/)/.test(file)) throw badUrl("write sqlite:relative/file or sqlite:/absolute/file, with no //");
  if (file.startsWith("~/")) throw badUrl("~ is not expanded here, so write the full path");
  return file;
}

export function parseServerUrl(text: string): ServerUrl {
  const match = serverUrl.exec(text);
  if (match === null) {
    throw badUrl("write SCHEME://USER:PASSWORD@HOST:PORT, and percent-encode any / ? # or @ in a password or option");
  }
  const [, scheme = "", username = "", password = "", hosts = "", path = "", query = ""] = match;
  return {
    text,
    description: `${scheme.toLowerCase()}://${hosts}${path && `/${path}`}`,
    scheme: scheme.toLowerCase(),
    username: decode(username),
    password: decode(password),
    hosts: hosts === "" ? [] : hosts.split(",").map(parseHost),
    path,
    options: new URLSearchParams(query),
  };
}

function parseHost(text: string): ServerUrl["hosts"][number] {
  const [, address, port] = hostAndPort.exec(text) ?? [];
  if (address === undefined || Number(port) > portMax) {
    throw badUrl(`write each host as HOST or HOST:PORT, with a port up to ${portMax}`);
  }
  return { address, port: port === undefined ? undefined : Number(port) };
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    throw badUrl("write a % in the user or password as %25");
  }
}
