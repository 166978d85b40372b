import { idTokenKind } from "./id-token.js";
import { postgresKind } from "./postgres/kind.js";
import type { SourceKind } from "./source-kind.js";

const kinds: readonly SourceKind[] = [postgresKind, idTokenKind];

/** Every kind of source, by the key that names it in a `SOURCES` file. */
export const sourceKinds: ReadonlyMap<string, SourceKind> = new Map(kinds.map((kind) => [kind.name, kind]));
