import { X509Certificate } from "node:crypto";
import { METHODS } from "node:http";
import * as z from "zod";
import { allowEntryLengthMax, httpTarget } from "../../events/grants/requests.js";
import { sandboxOriginsMax, secretName } from "../../events/names.js";
import { onlyKeys } from "../yaml-shapes.js";
import { type AllowEntry, decodedPath, unsendableMethods } from "./allow-list.js";

const entriesPerOriginMax = 64;
const formatLengthMax = 256;
const valueMark = "{}";

/** How the chassis adds a secret to a request, and which requests it adds it to. */
export interface Injection {
  readonly secret: string;
  /** In lower case. */
  readonly header: string;
  /** The header's value, with `{}` for the secret. With `basic`, that is the base64 of the user and the secret. */
  readonly format: string;
  readonly basic?: string | undefined;
  readonly allow: readonly AllowEntry[];
  readonly encodedSlashes: boolean;
  /** PEM certificates to trust for this origin, instead of the chassis's own. */
  readonly ca?: string | undefined;
}

/** One origin of a sandbox's `network`. */
export interface DeclaredOrigin {
  /** As `URL.origin` writes it. */
  readonly origin: string;
  readonly injection?: Injection | undefined;
  readonly placeholder?: string | undefined;
  readonly baseUrl?: string | undefined;
  readonly basePath?: string | undefined;
}

/** Whether the two differ in nothing that lets `inner` do more, but for their entries. */
export function sendsAlike(inner: Injection, outer: Injection): boolean {
  const same = (["secret", "header", "format", "basic", "ca"] as const).every((key) => inner[key] === outer[key]);
  return same && (outer.encodedSlashes || !inner.encodedSlashes);
}

export function isLoopback({ hostname }: URL): boolean {
  return /^(localhost|127\.\d+\.\d+\.\d+|\[::1])$/.test(hostname);
}

function originFault(written: string): string | undefined {
  const url = URL.parse(written);
  if (url === null || !/^https?:\/\//i.test(written))
    return "must be an origin with its scheme, such as https://api.github.com";
  if (url.username !== "" || url.password !== "") return "must hold no user or password; use secret and basic";
  if (url.href !== `${url.origin}/`) return `must have no path or query; write ${url.origin}, and list paths in allow`;
  if (
    !/^([a-z0-9_-]+(\.[a-z0-9_-]+)*|\[.*])$/.test(url.hostname) ||
    !httpTarget.shape.origin.safeParse(url.origin).success
  )
    return "must name one exact host, with no wildcard or final dot";
  return url.protocol === "http:" && !isLoopback(url)
    ? "must be https://, since http:// is for loopback only"
    : undefined;
}

function entryFault(entry: string): string | undefined {
  const [method = "", path = "", ...more] = entry.split(" ");
  if (!path.startsWith("/") || more.length > 0) return 'must be a method and a path, such as "GET /repos/acme/*"';
  if (unsendableMethods.includes(method)) return `names ${method}, which is never sent`;
  if (method !== "ANY" && !METHODS.includes(method)) return "must start with ANY, or with one HTTP method in capitals";
  if (/[?#]/.test(path)) return "must have no query, since only the path is matched";
  if (path.replace(/\/\*$/, "").includes("*")) return "may have a * only at its end, after a slash";
  if (decodedPath(path, true) !== undefined) return undefined;
  return "must be a path as a client sends it: percent-encoded, with no . or .. segment, // or backslash";
}

function faultless(faultOf: (text: string) => string | undefined): (text: string, context: z.RefinementCtx) => void {
  return (text, context) => {
    const message = faultOf(text);
    if (message !== undefined) context.addIssue({ code: "custom", message });
  };
}

function holdsCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem)) && !pem.includes("PRIVATE KEY");
  } catch {
    return false;
  }
}

const expectedSecret = "must be secret:NAME; store the value itself with `txco secrets set NAME`";
const expectedFormat = 'must be printable ASCII with one {} for the secret, in quotes, such as "Bearer {}"';
const framingHeaders = /^(host|connection|keep-alive|upgrade|expect|te|trailer|(content|transfer|accept)-.*|proxy-.*)$/;

const entry = z
  .string('must be text, such as "GET /repos/acme/*"')
  .max(allowEntryLengthMax, { error: `must be at most ${allowEntryLengthMax} characters`, abort: true })
  .overwrite((written) => written.trim().replace(/\s+/g, " "))
  .superRefine(faultless(entryFault));

const injectionFields = {
  header: z
    .string()
    .toLowerCase()
    .regex(/^[a-z0-9][a-z0-9_-]{0,63}$/, "must be a header's name, such as X-Api-Key")
    .refine((name) => !framingHeaders.test(name), "is a header that HTTP itself needs; name another")
    .optional(),
  format: z
    .string(expectedFormat)
    .max(formatLengthMax, `must be at most ${formatLengthMax} characters`)
    .refine((format) => /^[ -~]*$/.test(format) && format.split(valueMark).length === 2, expectedFormat)
    .optional(),
  basic: z
    .string('must be the user\'s name, such as x-access-token, or "" for none')
    .regex(/^[ -9;-~]{0,128}$/, "must be a user's name of at most 128 ASCII characters, with no colon")
    .optional(),
  allow: z
    .array(entry, 'must be a list, such as ["GET /repos/acme/*"]')
    .min(1, "must list at least one request")
    .max(entriesPerOriginMax, `must list at most ${entriesPerOriginMax}`)
    .optional(),
  encoded_slashes: z.union([z.boolean(), z.stringbool()], "must be true or false").optional(),
  ca: z
    .string()
    .refine(holdsCertificate, "must be the text of a PEM certificate, after `ca: |`, and no key")
    .optional(),
};

/** `variable` is the rule for a variable's name, which a sandbox's keys share. */
export function networkShape(variable: z.ZodType<string>): z.ZodType<DeclaredOrigin[]> {
  const settings = z
    .strictObject(
      {
        secret: z
          .string(expectedSecret)
          .overwrite((written) => written.replace(/^secret:/, ""))
          .refine((name) => secretName.safeParse(name).success, expectedSecret)
          .optional(),
        ...injectionFields,
        placeholder: variable.optional(),
        base_url: variable.optional(),
        base_path: z
          .string()
          .refine((path) => decodedPath(path, false) !== undefined, "must be a path, such as /v1")
          .optional(),
      },
      onlyKeys("secret, header, format, basic, allow, encoded_slashes, ca, placeholder, base_url and base_path"),
    )
    .superRefine((given, context) => {
      const fault = (key: string, message: string): void => context.addIssue({ code: "custom", path: [key], message });
      if (given.base_path !== undefined && given.base_url === undefined) fault("base_path", "needs base_url");
      if (given.basic !== undefined && given.format !== undefined)
        fault("basic", "stands in place of format; keep one");
      if (given.secret !== undefined && given.allow === undefined)
        fault("secret", 'needs allow, the requests that may carry it, such as allow: ["GET /repos/acme/*"]');
      for (const key of given.secret === undefined ? [...Object.keys(injectionFields), "placeholder"] : [])
        if (key in given) fault(key, "needs a secret, since an origin without one is tunnelled untouched");
    });

  return z
    .record(
      z.string().superRefine(faultless(originFault)),
      settings.nullable(),
      "must hold indented origins, such as `https://mirror.example.com: {}`",
    )
    .refine((all) => Object.keys(all).length <= sandboxOriginsMax, `must name at most ${sandboxOriginsMax} origins`)
    .transform((all, context) => {
      const declared = new Map<string, DeclaredOrigin>();
      for (const [written, given] of Object.entries(all)) {
        const { origin } = new URL(written);
        if (declared.has(origin))
          context.addIssue({ code: "custom", path: [written], message: "is repeated; keep one" });
        const { secret, header = "authorization", basic, allow = [], encoded_slashes = false, ca } = given ?? {};
        const format = given?.format ?? `${basic === undefined ? "Bearer" : "Basic"} ${valueMark}`;
        declared.set(origin, {
          origin,
          injection: secret ? { secret, header, format, basic, allow, encodedSlashes: encoded_slashes, ca } : undefined,
          placeholder: given?.placeholder,
          baseUrl: given?.base_url,
          basePath: given?.base_path,
        });
      }
      return [...declared.values()];
    });
}

/** What a sandbox has by way of its network: the origins, and the secrets that a mint must know they use. */
export function networkFields(network: readonly DeclaredOrigin[] | null | undefined): {
  network?: readonly DeclaredOrigin[];
  uses?: string[];
} {
  if (!network?.length) return {};
  return { network, uses: [...new Set(network.flatMap(({ injection }) => injection?.secret ?? []))].sort() };
}

/** The variables that a network sets. Every placeholder has the same value, so origins may share one. */
export function networkVariables(network: readonly DeclaredOrigin[]): string[] {
  const placeholders = new Set(network.flatMap(({ placeholder }) => placeholder ?? []));
  return [...placeholders, ...network.flatMap(({ baseUrl }) => baseUrl ?? [])];
}
