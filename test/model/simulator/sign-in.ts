import { signIn, signInPerson } from "../../../src/commands/identity/sign-in.js";
import { fingerprintsOf } from "../../../src/features/identity/people.js";
import { SecretBytes } from "../../../src/keys/secret-bytes.js";
import { newId } from "../../../src/system/ids.js";

/** Signs in through the real deciders, as the route does once it has verified a token. */
export async function signInUnverified(tenant, caller, { token, identity, account }) {
  const credential = newId("tok");
  const [fingerprint] = fingerprintsOf(tenant, credential);
  const request = { credential, fingerprint, identity, token: fingerprintsOf(tenant, token) };
  const subject = account && tenant.values.seal(new SecretBytes(Buffer.from(account.sub)));
  const decide = account
    ? signInPerson(request, {
        subject: subject.ref,
        subjects: fingerprintsOf(tenant, account.sub),
        emails: account.email ? fingerprintsOf(tenant, account.email) : [],
        newcomer: { handle: account.newcomer, profile: undefined },
      })
    : signIn(request);
  const { terms, expiresAt } = await tenant.ledger.submit(caller, decide, account && [subject]);
  return { person: terms.person, expiresAt };
}
