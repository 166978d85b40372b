import { resolve } from "node:path";
import { TxcoClient } from "../../client/client.js";
import { type PeopleIssuer, peopleIssuers } from "../../client/sign-in.js";
import { ApiError } from "../../client/transport.js";
import { missingEmail } from "../../features/identity/oidc/missing-email.js";
import { type DevicePrompt, RelyingParty } from "../../features/identity/oidc/relying-party.js";
import { isSafeUrl } from "../../stacks/safe-url.js";
import { readCa } from "../credentials/connection.js";
import { canonicalUrl, findLogin, type Login, profilePath, saveLogin } from "../credentials/profile.js";
import { signInWith } from "../credentials/sign-in.js";
import { webFetch } from "../credentials/web-fetch.js";
import { CliError, usageError } from "../io/errors.js";
import { printLine } from "../io/output.js";
import { note, type Session } from "../session.js";
import { withCodeFlow } from "./code-flow.js";
import { namedUrl } from "./named-url.js";

export interface LoginFlags {
  issuer?: string;
  device?: boolean;
  port?: number;
}

function chooseIssuer(tenant: string, issuers: PeopleIssuer[], asked?: string, earlier?: string): PeopleIssuer {
  if (issuers.length === 0) {
    const next =
      "check --tenant, or ask an operator for a personal credential (txco auth token create --person HANDLE)";
    throw new CliError("no_issuer", `the tenant ${tenant} has no issuer with people: true in its TENANT.yaml; ${next}`);
  }
  const wanted = asked ?? (issuers.length === 1 ? issuers[0]?.name : earlier);
  const chosen = issuers.find(({ name }) => name === wanted);
  if (chosen !== undefined) return chosen;
  throw usageError(
    `choose where to sign in: ${issuers.map(({ name, url }) => `--issuer ${name} (${url})`).join(", ")}`,
  );
}

function showDevicePrompt({ url, code }: DevicePrompt): void {
  note(`To sign in, open this address in any browser, and enter or confirm the code ${code}:`);
  note(`  ${url}`);
}

/** The profile comes last in the order of credentials, so a sign-in can succeed and still not be used. */
function noteIfUnused(session: Session, { url }: Login): void {
  try {
    const { credential, url: reached } = session.connection;
    const elsewhere = canonicalUrl(reached) !== url;
    if (credential.source === profilePath() && !elsewhere) return;
    const next = elsewhere ? ` To use this sign-in: export TXCO_URL=${url}` : "";
    note(`Commands here go to ${reached} with the credential from ${credential.source}, which comes first.${next}`);
  } catch (error) {
    note(`Commands here will not use this sign-in: ${(error as Error).message}`);
  }
}

export async function login(session: Session, flags: LoginFlags, given?: string): Promise<void> {
  const named = namedUrl(given);
  const earlier = findLogin({ url: named, tenant: session.chosenTenant });
  const url = named ?? earlier?.url;
  if (url === undefined) throw usageError("give the chassis's address: txco login https://txco.example.com");
  if (!isSafeUrl(url)) note(`${url} has no TLS, so anyone on the way can read your sign-in.`);

  const tenant = session.chosenTenant ?? earlier?.tenant ?? "default";
  const ca_file = process.env.TXCO_CA_FILE ? resolve(process.env.TXCO_CA_FILE) : earlier?.ca_file;
  const place = { url, tenant, ca: readCa(ca_file) };
  const issuer = chooseIssuer(tenant, await peopleIssuers(place), flags.issuer, earlier?.issuer);
  const party = await RelyingParty.discover(issuer, (address, init) => webFetch(address, { ...init, ca: issuer.ca }));

  const signIn = async (idToken: string): Promise<Login> => {
    const signedIn = await signInWith(place, idToken, issuer.name).catch((error: unknown) => {
      const lack = error instanceof ApiError && error.status === 401 && missingEmail(idToken);
      if (lack) note(`${lack}.`);
      throw error;
    });
    const saved = { ...signedIn, url, tenant, issuer: issuer.name, ca_file };
    await saveLogin(saved);
    return saved;
  };
  const saved = flags.device
    ? await signIn(await party.deviceFlow(showDevicePrompt))
    : await withCodeFlow(party, flags.port ?? 0, signIn);

  const { person, credential, expires_at } = await new TxcoClient({ ...place, token: saved.token }).call(
    "person/whoami",
    {},
  );
  if (session.json) session.record({ url, tenant, person, credential, expires_at });
  else await printLine(`Signed in to the tenant ${tenant} at ${url} as ${person}, until ${expires_at}.`);
  noteIfUnused(session, saved);
}
