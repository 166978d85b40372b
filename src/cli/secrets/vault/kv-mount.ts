import { findNodeAtLocation, type Node, parseTree } from "jsonc-parser";
import * as z from "zod";
import { parseJsonAs } from "../../../system/parse-json.js";
import { CliError } from "../../io/errors.js";
import type { VaultConnection } from "./connection.js";

/** Each field with its value as text. */
export type Fields = readonly (readonly [name: string, value: string])[];
export type Unread = "forbidden" | "absent" | "deleted";

const mountAnswer = z.object({
  data: z.object({
    path: z.string().endsWith("/"),
    type: z.string(),
    options: z.object({ version: z.string().optional() }).nullish(),
  }),
});
const listAnswer = z.object({ data: z.object({ keys: z.array(z.string().min(1)) }) });
const secretAnswer = z.object({ data: z.looseObject({}) });

function parsed<Shape>(shape: z.ZodType<Shape>, text: string, path: string): Shape {
  const answer = parseJsonAs(shape, text);
  if (answer !== undefined) return answer;
  throw new CliError("failed", `the answer for ${path} is not one that Vault gives; check VAULT_ADDR`);
}

/** Anything but a string is taken as Vault wrote it, since parsing a long number would round it. */
function textOf({ type, value, offset, length }: Node, json: string): string {
  return type === "string" ? value : type === "null" ? "" : json.slice(offset, offset + length);
}

/** A KV secrets engine of either version. Paths start with the mount, as they do for `vault kv`. */
export class KvMount {
  readonly #vault: VaultConnection;
  /** It ends in a slash. */
  readonly path: string;
  readonly #versioned: boolean;

  private constructor(vault: VaultConnection, path: string, versioned: boolean) {
    this.#vault = vault;
    this.path = path;
    this.#versioned = versioned;
  }

  /** Unlike `sys/mounts`, the endpoint that this asks is open to any token with a right inside the mount. */
  static async holding(vault: VaultConnection, path: string): Promise<KvMount> {
    const { status, text } = await vault.get(`sys/internal/ui/mounts/${path}`);
    const mount = status === 200 ? parsed(mountAnswer, text, path).data : undefined;
    if (mount === undefined || !`${path}/`.startsWith(mount.path)) {
      const next = "check the path and VAULT_NAMESPACE, and that VAULT_TOKEN is live and has a policy for it";
      throw new CliError("forbidden", `Vault shows this token no mount that holds ${path}; ${next}`);
    }
    // Reading from another engine could make a credential.
    if (mount.type !== "kv" && mount.type !== "generic")
      throw new CliError("invalid_arg", `${mount.path} is a ${mount.type} engine, and only KV can be imported`);
    return new KvMount(vault, mount.path, mount.options?.version === "2");
  }

  /** The path that a policy names. */
  apiPath(purpose: "data" | "metadata", path: string): string {
    return this.#versioned ? `${this.path}${purpose}/${path.slice(this.path.length)}` : path;
  }

  /** `folder` ends in a slash, and so does each folder in the answer. */
  async list(folder: string): Promise<string[] | Exclude<Unread, "deleted">> {
    const { status, text } = await this.#vault.get(this.apiPath("metadata", folder), "?list=true");
    if (status !== 200) return status === 403 ? "forbidden" : "absent";
    return parsed(listAnswer, text, folder).data.keys.map((key) => folder + key);
  }

  /** The newest version. */
  async read(path: string): Promise<Fields | Unread> {
    const { status, text } = await this.#vault.get(this.apiPath("data", path));
    if (status === 403) return "forbidden";
    const root = parseTree(text);
    const at = (...keys: string[]): Node | undefined => root && findNodeAtLocation(root, keys);
    if (status === 404) return at("data", "metadata") ? "deleted" : "absent";
    // The tree's parser forgives an answer that is cut short.
    parsed(secretAnswer, text, path);
    const fields = this.#versioned ? at("data", "data") : at("data");
    if (fields?.type !== "object") return "deleted";
    return (fields.children ?? []).flatMap(({ children: [name, value] = [] }) =>
      name && value ? [[name.value, textOf(value, text)] as const] : [],
    );
  }
}
