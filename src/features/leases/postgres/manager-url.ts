import { isIP } from "node:net";
import { SecretBytes } from "../../../keys/secret-bytes.js";
import { parseServerUrl, type ServerUrl } from "../../../ledger/stores/url.js";
import { EgressRefused } from "../../../runtime/egress.js";
import { type Manager, SourceError } from "../source-kind.js";

const defaultPort = 5432;
/** They say how to reach the server, so a lease's URL has them too. */
const sharedOptions = ["sslmode", "ssl", "sslrootcert", "sslnegotiation", "channel_binding", "uselibpqcompat"];
/** They are the manager's own. Any other option is left out, since it could lead to another server or role. */
const ownOptions = ["sslcert", "sslkey", "sslpassword", "sslcrl"];
const redirectingOptions = ["host", "hostaddr", "port", "dbname", "user", "password", "service"];

/** A manager's URL, which names all that it needs, so that nothing is taken from the node's environment. */
export class ManagerUrl {
  /** The host and port. */
  readonly server: string;
  readonly #url: ServerUrl;

  constructor({ name, value, egress }: Manager) {
    const unfit = (problem: string): SourceError =>
      new SourceError(`${name} ${problem}; write postgres://USER:PASSWORD@HOST:PORT/DATABASE`, { refused: true });
    try {
      this.#url = parseServerUrl(value.reveal().toString().trim());
    } catch {
      throw unfit("is no URL, or has a / ? # @ or % in its password that is not percent-encoded");
    }
    const { scheme, username, password, hosts, path, options } = this.#url;
    const [host, second] = hosts;
    if (scheme !== "postgres" && scheme !== "postgresql") throw unfit("is not PostgreSQL's");
    if (host === undefined || second !== undefined || host.address.includes("%")) throw unfit("must name one host");
    if (username === "" || path === "") throw unfit("must name a user and a database");
    if (password === "" && (egress !== undefined || !options.has("sslcert"))) throw unfit("must hold a password");
    const redirecting = redirectingOptions.find((option) => options.has(option));
    if (redirecting !== undefined) throw unfit(`must not have the option ${redirecting}`);
    this.server = `${host.address.toLowerCase()}:${host.port ?? defaultPort}`;
    if (egress === undefined) return;

    const address = host.address.replace(/^\[|\]$/g, "");
    if (isIP(address) !== 0 && !egress.permits(address))
      throw new SourceError(new EgressRefused(address).message, { refused: true });
    const namesFile = (option: string): boolean => options.getAll(option).some((file) => file !== "system");
    const local = ["sslrootcert", ...ownOptions].find(namesFile);
    if (local !== undefined) throw unfit(`names a file of the node in ${local}, as only an admin's may`);
  }

  get user(): string {
    return this.#url.username;
  }

  /** For the manager itself, in its own database or another. */
  toDial(database?: string): ServerUrl {
    const { username, password, path } = this.#url;
    const options = this.#options([...sharedOptions, ...ownOptions]);
    const text = this.#text(username, password, database === undefined ? path : encodeURI(database), options);
    return { ...this.#url, text, options, description: this.server };
  }

  forRole(role: string, password: string): SecretBytes {
    return new SecretBytes(Buffer.from(this.#text(role, password, this.#url.path, this.#options(sharedOptions))));
  }

  #options(kept: readonly string[]): URLSearchParams {
    return new URLSearchParams([...this.#url.options].filter(([option]) => kept.includes(option)));
  }

  #text(user: string, password: string, path: string, options: URLSearchParams): string {
    // libpq does not read a + as a space.
    const query = options.size === 0 ? "" : `?${options.toString().replaceAll("+", "%20")}`;
    const login = `${encodeURIComponent(user)}:${encodeURIComponent(password)}`;
    return `${this.#url.scheme}://${login}@${this.server}/${path}${query}`;
  }
}
