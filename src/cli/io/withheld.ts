import { caller } from "./caller.js";

/** The caller's own authority, which no program that it starts may inherit. A store's URL can hold a password. */
export const callerAuthority = /^TXCO_(TOKEN|ID_.*|STORE|COPY_TO|ABANDONED_STORE|MASTER_KEY_COMMAND)$/;

/** The caller's variables, as exact text. */
export function variablesWithout(...patterns: RegExp[]): Record<string, string> {
  const all = Object.entries(caller.variables());
  return Object.fromEntries(all.filter(([name]) => !patterns.some((pattern) => pattern.test(name))));
}
