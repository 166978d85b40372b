import { readFileSync } from "node:fs";
import { isSafeUrl } from "../../../stacks/safe-url.js";
import { webFetch } from "../../credentials/web-fetch.js";
import { CliError, unreachableExit, usageError } from "../../io/errors.js";

/** Any other answer ends the import. */
export interface VaultAnswer {
  readonly status: 200 | 403 | 404;
  readonly text: string;
}

const causes: Readonly<Record<number, string>> = {
  400: "check VAULT_NAMESPACE, and whether VAULT_ADDR should start with https://",
  429: "a rate limit was reached, so try again later",
  503: "it is sealed, or has no active node",
};

function readCertificates(file: string): string {
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw usageError(`VAULT_CACERT must name a PEM file: ${(error as Error).message}`);
  }
}

/** Reads from the Vault that the environment names. No message holds the token, or anything from an answer's body. */
export class VaultConnection {
  readonly #url: URL;
  readonly #headers: Record<string, string>;
  readonly #ca: string | undefined;

  constructor({ VAULT_ADDR = "", VAULT_TOKEN = "", VAULT_NAMESPACE = "", VAULT_CACERT }: NodeJS.ProcessEnv) {
    const [url, token, namespace] = [URL.parse(VAULT_ADDR), VAULT_TOKEN.trim(), VAULT_NAMESPACE.trim()];
    if (url === null || !/^https?:$/.test(url.protocol) || url.username !== "" || url.password !== "")
      throw usageError("set VAULT_ADDR to Vault's address, such as https://vault.example.com:8200");
    if (!/^[!-~]+$/.test(token))
      throw usageError("set VAULT_TOKEN to one token; after vault login: export VAULT_TOKEN=$(vault print token)");
    this.#url = url;
    this.#headers = {
      "x-vault-token": token,
      // A Vault agent or proxy can be set to insist on this.
      "x-vault-request": "true",
      ...(namespace && { "x-vault-namespace": namespace }),
    };
    this.#ca = VAULT_CACERT ? readCertificates(VAULT_CACERT) : undefined;
  }

  get isEncryptedOrLocal(): boolean {
    return isSafeUrl(this.#url.href);
  }

  async get(path: string, query: "" | "?list=true" = ""): Promise<VaultAnswer> {
    const { origin, pathname } = this.#url;
    const segments = path.split("/");
    // A URL would resolve these, and so ask for something outside the mount.
    if (segments.some((segment) => segment === "." || segment === ".."))
      throw new CliError("invalid_arg", `${path} has a . or .. in it, which no Vault path has`);
    const url = `${origin}${pathname.replace(/\/+$/, "")}/v1/${segments.map(encodeURIComponent).join("/")}${query}`;
    const response = await webFetch(url, { headers: this.#headers, ca: this.#ca }).catch(({ message }: Error) => {
      const next = "check VAULT_ADDR and VAULT_CACERT";
      throw new CliError(
        "unreachable",
        `cannot get ${path} from Vault at ${origin} (${message}); ${next}`,
        unreachableExit,
      );
    });
    const { status, headers } = response;
    if (status === 200 || status === 403 || status === 404) return { status, text: await response.text() };
    const elsewhere = URL.parse(headers.get("location") ?? "", url)?.origin ?? origin;
    const cause =
      elsewhere === origin
        ? (causes[status] ?? "see its log")
        : `it redirects to ${elsewhere}, where the token was not sent; if you trust that server, set VAULT_ADDR to it`;
    throw new CliError("failed", `Vault answered ${status} for ${path}: ${cause}`);
  }
}
