/** The fields of `@grant` that the chassis tells a `_grant` rule. Lint knows a misspelt one by this list. */
export const grantFacts = [
  ...(["phase", "tenant", "kind", "name", "verb", "via", "sandbox", "env", "file", "secret", "source"] as const),
  ...(["principal", "actor", "grant", "run", "generation", "depth", "stack", "workspace", "node"] as const),
  ...(["checks", "budget", "proposed", "time", "input", "http", "res"] as const),
] as const;
export type GrantFact = (typeof grantFacts)[number];

/** The fields of `@grant.actor`. */
export const actorFacts: readonly string[] = ["person", "groups", "issuer", "claims"];
