import { ApiError, type Endpoint } from "../../client/transport.js";
import { isChassisUrl } from "../credentials/chassis-url.js";
import { readCa } from "../credentials/connection.js";
import { profilePath } from "../credentials/profile.js";
import type { Session } from "../session.js";
import { Check, type Finding } from "./finding.js";
import { checkPermissions } from "./folder-checks.js";
import { checkHealth } from "./health-checks.js";
import { answerMsMax, checkReach } from "./reach-checks.js";
import { checkTenant } from "./tenant-checks.js";

const credential = new Check("credential");

/** A chassis that TXCO_URL names can be checked without a credential. */
function endpointOf(session: Session): Endpoint {
  const { TXCO_URL: url = "", TXCO_CA_FILE } = process.env;
  try {
    return session.client.endpoint;
  } catch (error) {
    if (!isChassisUrl(url)) throw error;
    return { url, ca: readCa(TXCO_CA_FILE) };
  }
}

function refusal(session: Session, error: unknown): Finding {
  const cure = "see whether the chassis is ready, and try again";
  if (!(error instanceof ApiError)) return credential.failWith(error, cure);
  const { source } = session.credential;
  if (error.code === "no_route") return credential.skip("this chassis is too old to say whose a credential is");
  if (error.code.endsWith("no_tenant")) {
    const next = "correct --tenant or TXCO_TENANT; an admin sees each tenant's state with: txco tenant list";
    return credential.fail(`the tenant ${session.client.tenant} does not exist, or is suspended`, next);
  }
  // An error with no request's id came from this side, such as a sign-in that has expired.
  if (error.status !== 401 || error.rid === undefined) return credential.failWith(error, cure);
  const cures = {
    TXCO_TOKEN: "check --tenant, or have an admin make another with: txco auth token create",
    [profilePath()]: "sign in again with: txco login",
  };
  return credential.fail(
    `the one from ${source} is revoked, expired, or unknown to the tenant ${session.client.tenant}`,
    cures[source] ?? "restart the node, which then writes a new one",
  );
}

async function* checkCaller(session: Session): AsyncGenerator<Finding> {
  try {
    const { source, signsIn } = session.credential;
    if (signsIn) {
      yield credential.skip(`a sign-in would use up the ID token from ${source}; try it with: txco whoami`);
      return;
    }
    const caller = await session.client.call("person/whoami", {}, { signal: AbortSignal.timeout(answerMsMax) });
    const until = caller.expires_at === undefined ? "" : `, until ${caller.expires_at}`;
    yield credential.ok(`${caller.person ?? caller.role} in the tenant ${caller.tenant}, from ${source}${until}`);
    yield* checkTenant(session.client, caller);
  } catch (error) {
    yield refusal(session, error);
  }
}

export async function* checkClient(session: Session): AsyncGenerator<Finding> {
  let endpoint: Endpoint;
  try {
    endpoint = endpointOf(session);
  } catch (error) {
    yield new Check("address").failWith(error, "correct that variable");
    return;
  }
  if (!(yield* checkReach(endpoint))) return;
  yield* await checkHealth(endpoint);
  yield* checkCaller(session);
  yield* checkPermissions([profilePath()]).filter(({ status }) => status !== "ok");
}
