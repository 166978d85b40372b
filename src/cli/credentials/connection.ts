import { readFileSync } from "node:fs";
import { readClientFile } from "../../system/client-file.js";
import { dataFolder } from "../../system/data-folder.js";
import { CliError, unreachableExit, usageError } from "../io/errors.js";
import { requireChassisUrl } from "./chassis-url.js";
import { type Connection, fixedCredential } from "./credential.js";
import { idTokenSource } from "./id-token.js";
import { findLogin, loginCredential } from "./profile.js";
import { workloadCredential } from "./sign-in.js";

export interface Wanted {
  readonly data: string | undefined;
  readonly tenant: string | undefined;
  /** Use the chassis of the data folder, whatever the variables and the profile say. */
  readonly local: boolean;
}

/** Takes the first of: TXCO_TOKEN, a matching client.json, an ID token, the profile. Inside work, only the first. */
export function findConnection(wanted: Wanted): Connection {
  const { TXCO_CA_FILE, TXCO_RUN_GRANT, TXCO_SEAT } = process.env;
  const env: NodeJS.ProcessEnv = wanted.local ? {} : process.env;
  const { clientFile } = dataFolder(wanted.data);
  // Work is never its caller by accident.
  const insideWork = Boolean(TXCO_RUN_GRANT || TXCO_SEAT);
  const local = insideWork ? undefined : readClientFile(clientFile);
  // Whoever names a data folder means its chassis, even if that has never run.
  const remembers = !insideWork && !wanted.local && wanted.data === undefined;
  const url = env.TXCO_URL || local?.url || (remembers ? findLogin({ tenant: wanted.tenant })?.url : undefined);
  const token = env.TXCO_TOKEN?.trim();
  if (TXCO_RUN_GRANT && !token && !wanted.local) throw insideRun(url);
  if (url === undefined) throw noChassis(wanted, insideWork, clientFile);
  requireChassisUrl(url);

  const place = { url, tenant: wanted.tenant ?? "default", ca: readCa(TXCO_CA_FILE) };
  if (token) {
    if (!/^[!-~]+$/.test(token)) throw usageError("TXCO_TOKEN holds a character that no token has; copy it again");
    return { ...place, credential: fixedCredential("TXCO_TOKEN", token) };
  }
  // The local admin's token goes to the local chassis alone.
  if (url === local?.url) return { ...place, credential: fixedCredential(clientFile, local.token) };
  const make = "set TXCO_TOKEN; an admin makes one with: txco auth token create";
  if (insideWork) throw usageError(make);

  const idTokens = idTokenSource(env, url);
  if (idTokens !== undefined) return { ...place, credential: workloadCredential(place, idTokens) };
  const login = findLogin({ url, tenant: wanted.tenant });
  if (login === undefined) throw usageError(`you are not signed in here; run \`txco login\`, or ${make}`);
  return { url, tenant: login.tenant, ca: place.ca ?? readCa(login.ca_file), credential: loginCredential(login) };
}

function noChassis({ local, tenant }: Wanted, insideWork: boolean, clientFile: string): CliError {
  const remote = `${local ? "leave out `dev`, and " : ""}set TXCO_URL and TXCO_TOKEN`;
  const login = local ? "" : `, or sign in with: txco login URL${tenant === undefined ? "" : ` --tenant ${tenant}`}`;
  const cause = insideWork
    ? `work that holds a run grant or a seat does not use client.json; ${remote}`
    : `no chassis has written ${clientFile}; start one with \`txco serve\` or \`txco dev\`, or ${remote}${login}`;
  return new CliError("unreachable", cause, unreachableExit);
}

function insideRun(url: string | undefined): CliError {
  const message =
    "this is already inside a run, whose program holds no credential. " +
    'To open a sandbox here, name it in the outer --allow and use: "$TXCO_BIN" sandbox NAME -- PROGRAM. ' +
    "For anything else, give this command its own TXCO_URL and TXCO_TOKEN";
  return url === undefined ? new CliError("unreachable", message, unreachableExit) : usageError(message);
}

export function readCa(file: string | undefined): Buffer | undefined {
  try {
    return file ? readFileSync(file) : undefined;
  } catch (error) {
    throw usageError(`TXCO_CA_FILE must name a PEM file: ${(error as Error).message}`);
  }
}
