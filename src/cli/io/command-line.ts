/** Where a command was pointed, beyond what its variables say. */
export interface Place {
  readonly data?: string | undefined;
  readonly client: { readonly tenant: string };
}

function quoted(word: string): string {
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

/** A `txco` command to show the user, which reaches the same chassis and tenant when pasted into a shell. */
export function commandLine({ data, client }: Place, words: readonly string[], last: readonly string[] = []): string {
  const place = [
    ...(data === undefined ? [] : ["--data", data]),
    ...(client.tenant === "default" ? [] : ["--tenant", client.tenant]),
  ];
  return ["txco", ...words, ...place, ...last].map(quoted).join(" ");
}
