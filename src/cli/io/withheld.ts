/** The caller's own authority, which no program that it starts may inherit. A store's URL can hold a password. */
export const callerAuthority = /^TXCO_(TOKEN|STORE|COPY_TO|ABANDONED_STORE)$/;

export function variablesWithout(...patterns: RegExp[]): Record<string, string> {
  const kept = Object.entries(process.env).filter(([name]) => !patterns.some((pattern) => pattern.test(name)));
  return Object.fromEntries(kept.map(([name, value = ""]) => [name, value]));
}
