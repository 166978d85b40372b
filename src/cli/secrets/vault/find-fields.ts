import pLimit from "p-limit";
import { importedSecretsMax } from "../../../events/secrets.js";
import { CliError } from "../../io/errors.js";
import type { Fields, KvMount, Unread } from "./kv-mount.js";

const pathsMax = 2000;
const requestsAtOnceMax = 8;
/** In base64, this fits the import's request. */
const totalBytesMax = 5 * 1024 * 1024;

export interface VaultField {
  /** `PATH#FIELD`, as `--skip` and `--rename` take it. */
  readonly source: string;
  /** Its path below the one that was asked for, then its own name. */
  readonly relativeName: string;
  readonly value: Buffer;
}

export interface Found {
  readonly fields: VaultField[];
  /** Any of these stops the import. */
  readonly problems: string[];
  readonly warnings: string[];
}

/** Reads all that is at a path or below it. It goes on past a path that it cannot read, so that one run names them all. */
export class FieldSearch {
  readonly #found: Found = { fields: [], problems: [], warnings: [] };
  readonly #mount: KvMount;
  readonly #root: string;
  readonly #skips: ReadonlySet<string>;
  readonly #unusedSkips: Set<string>;
  #paths = 0;
  #bytes = 0;

  /** `root` has no slash at its end. */
  constructor(mount: KvMount, root: string, skips: readonly string[]) {
    this.#mount = mount;
    this.#root = root;
    this.#skips = new Set(skips);
    this.#unusedSkips = new Set(skips);
  }

  async run(folderOnly: boolean): Promise<Found> {
    const limit = pLimit(requestsAtOnceMax);
    try {
      for (let level = await this.#visitRoot(folderOnly); level.length > 0; ) {
        const wanted = level.filter((path) => !this.#skipped(path));
        this.#paths += wanted.length;
        if (this.#paths > pathsMax) throw this.#tooMuch(`${pathsMax} secrets and folders`);
        level = (await limit.map(wanted, (path) => this.#visit(path))).flat();
      }
    } finally {
      limit.clearQueue();
    }
    const { fields, problems, warnings } = this.#found;
    // A mistyped skip would let in what was meant to stay out.
    for (const skip of this.#unusedSkips) problems.push(`--skip ${skip} matches nothing; a folder ends in /`);
    fields.sort((a, b) => (a.source < b.source ? -1 : 1));
    return { fields, problems: problems.sort(), warnings: warnings.sort() };
  }

  /** No listing says whether the root is a secret, a folder or both, so both are tried. */
  async #visitRoot(folderOnly: boolean): Promise<string[]> {
    const [root, folder] = [this.#root, `${this.#root}/`];
    const { problems, warnings } = this.#found;
    const secret =
      folderOnly || folder === this.#mount.path || this.#skipped(root) ? "absent" : await this.#mount.read(root);
    const below = this.#skipped(folder) ? "absent" : await this.#mount.list(folder);
    const isSecret = typeof secret !== "string";
    const isFolder = typeof below !== "string";
    if (isSecret) this.#take(root, secret);
    else if (secret === "deleted" || (secret === "forbidden" && !isFolder))
      problems.push(this.#whyUnread(root, secret));
    else if (secret === "forbidden")
      warnings.push(`the token may not read ${root}, so a secret of that name is left out`);

    if (isFolder) return below;
    if (below === "forbidden" && isSecret)
      warnings.push(`the token may not list ${folder}, so anything below it is left out`);
    else if (below === "forbidden") problems.push(this.#whyUnread(folder, below));
    else if (secret === "absent")
      problems.push(`Vault has nothing at ${root}; give the path as vault kv get takes it, with no data/`);
    return [];
  }

  /** Answers what is in a folder. */
  async #visit(path: string): Promise<string[]> {
    if (path.endsWith("/")) {
      const below = await this.#mount.list(path);
      if (below === "forbidden") this.#found.problems.push(this.#whyUnread(path, below));
      return typeof below === "string" ? [] : below;
    }
    const secret = await this.#mount.read(path);
    if (typeof secret === "string") this.#found.problems.push(this.#whyUnread(path, secret));
    else this.#take(path, secret);
    return [];
  }

  #take(path: string, secret: Fields): void {
    const { fields, warnings } = this.#found;
    for (const [field, text] of secret) {
      const source = `${path}#${field}`;
      if (this.#skipped(source)) continue;
      if (text === "") {
        warnings.push(`${source} is empty, and is skipped`);
        continue;
      }
      const value = Buffer.from(text);
      fields.push({ source, relativeName: `${path.slice(this.#root.length)}/${field}`.slice(1), value });
      this.#bytes += value.length;
      if (fields.length > importedSecretsMax) throw this.#tooMuch(`${importedSecretsMax} fields`);
      if (this.#bytes > totalBytesMax) throw this.#tooMuch(`${totalBytesMax} bytes of values`);
    }
  }

  #skipped(name: string): boolean {
    this.#unusedSkips.delete(name);
    return this.#skips.has(name);
  }

  #whyUnread(path: string, why: Unread): string {
    if (why !== "forbidden") return `${path} is deleted or destroyed; undelete it, or --skip it`;
    const [right, purpose] = path.endsWith("/") ? (["list", "metadata"] as const) : (["read", "data"] as const);
    return `the token may not ${right} ${path}; give it ${right} on ${this.#mount.apiPath(purpose, path)}, or --skip it`;
  }

  #tooMuch(limit: string): CliError {
    return new CliError("too_many", `${this.#root} holds more than ${limit}; import one folder at a time`);
  }
}
