import canonicalize from "canonicalize";

// The package is CommonJS, and its types declare a default export that it does not have.
const serialize = canonicalize as unknown as typeof canonicalize.default;

/** RFC 8785: the same text for the same value, whatever the order of its keys. */
export function canonicalJson(value: object): string {
  return serialize(value) ?? "";
}
