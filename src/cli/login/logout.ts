import { TxcoClient } from "../../client/client.js";
import { ApiError } from "../../client/transport.js";
import { readCa } from "../credentials/connection.js";
import { findLogin, forgetLogin, hasExpired, type Login } from "../credentials/profile.js";
import { commandLine } from "../io/command-line.js";
import { CliError } from "../io/errors.js";
import { printLine } from "../io/output.js";
import type { Session } from "../session.js";
import { namedUrl } from "./named-url.js";

async function revoke(login: Login): Promise<void> {
  try {
    const ca = readCa(process.env.TXCO_CA_FILE || login.ca_file);
    await new TxcoClient({ ...login, ca }).call("person/sign-out", {}, { signal: AbortSignal.timeout(10_000) });
  } catch (error) {
    const endedAlready = error instanceof ApiError && error.status === 401;
    if (endedAlready || hasExpired(login)) return;
    const command = commandLine({ client: login }, ["auth", "token", "revoke", login.credential]);
    const left = `It ends at ${login.expires_at}, or when an operator runs: ${command}`;
    throw new CliError(
      "not_revoked",
      `your token is deleted here, but was not revoked: ${(error as Error).message}. ${left}`,
    );
  }
}

export async function logout(session: Session, _flags: object, given?: string): Promise<void> {
  const login = findLogin({ url: namedUrl(given), tenant: session.chosenTenant });
  if (login !== undefined) await revoke(login).finally(() => forgetLogin(login));
  const { url, tenant, credential } = login ?? {};
  if (session.json) session.record({ signed_out: login !== undefined, url, tenant, credential });
  else await printLine(login ? `Signed out of the tenant ${tenant} at ${url}.` : "You were not signed in.");
}
