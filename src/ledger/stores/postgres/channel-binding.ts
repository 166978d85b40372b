import type pg from "pg";

export class NoChannelBindingError extends Error {
  constructor() {
    super("it does not offer SCRAM with channel binding either");
  }
}

/**
 * libpq's `channel_binding=require`, which `pg` lacks: it would hand the password to whoever asked in another way.
 * The client must have `enableChannelBinding`. These listeners run before its own, which then find the socket closed.
 */
export function requireChannelBinding({ connection }: pg.Client): void {
  const refuse = (): void => {
    // What has already arrived is still parsed, and must not complete the connection.
    connection.removeAllListeners("readyForQuery");
    connection.stream.destroy(new NoChannelBindingError());
  };
  let proved = false;
  const refuseUnlessProved = (): void => {
    if (!proved) refuse();
  };
  connection
    .on("authenticationCleartextPassword", refuse)
    .on("authenticationMD5Password", refuse)
    .on("authenticationSASL", ({ mechanisms }: { mechanisms: string[] }): void => {
      if (!mechanisms.includes("SCRAM-SHA-256-PLUS")) refuse();
    })
    .on("authenticationSASLFinal", (): void => {
      // `pg` checks the server's signature in this message, and fails the connection if it is wrong.
      proved = true;
    })
    .on("authenticationOk", refuseUnlessProved)
    .on("readyForQuery", refuseUnlessProved);
}
