import { randomBytes } from "node:crypto";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { newKeyPair } from "./key-pairs.js";
import { listening } from "./origin.js";
import { start, txcoBin } from "./processes.js";

const clientId = "txco";

/**
 * A real OpenID provider on loopback, with its own login pages. `accounts` are the claims of each login name, beyond a
 * verified NAME@example.com. `consoles` are more redirect addresses. `settings` override the provider's.
 */
export async function startProvider({ accounts = {}, consoles = [], features, ...settings } = {}) {
  const server = createServer();
  const port = await listening(server);
  const url = `http://127.0.0.1:${port}`;
  const { privateKey } = newKeyPair("ec", { namedCurve: "P-256" });
  const lives = ["AccessToken", "DeviceCode", "Grant", "IdToken", "Interaction", "Session"].map((kind) => [kind, 600]);

  const provider = new Provider(url, {
    clients: [
      {
        client_id: clientId,
        // A native client may not name https://localhost.
        application_type: consoles.some((address) => address.startsWith("https:")) ? "web" : "native",
        token_endpoint_auth_method: "none",
        id_token_signed_response_alg: "ES256",
        grant_types: ["authorization_code", "urn:ietf:params:oauth:grant-type:device_code"],
        redirect_uris: ["http://127.0.0.1/callback", ...consoles],
      },
    ],
    claims: { email: ["email", "email_verified"], profile: ["name", "groups"] },
    // Left true, a scope's claims are only in userinfo.
    conformIdTokenClaims: false,
    features: { deviceFlow: { enabled: true }, ...features },
    findAccount: (_context, sub) => ({
      accountId: sub,
      claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, ...accounts[sub] }),
    }),
    jwks: { keys: [privateKey.export({ format: "jwk" })] },
    cookies: { keys: [randomBytes(32).toString("hex")] },
    ttl: Object.fromEntries(lives),
    ...settings,
  });
  const answer = provider.callback();
  server.on("request", (request, response) => {
    // Its pages would fetch a font from the internet.
    response.setHeader("content-security-policy", "default-src 'self' 'unsafe-inline'");
    answer(request, response);
  });
  /** `issuer` goes under a name in the `issuers` of TENANT.yaml. */
  return { url, issuer: `{ url: "${url}", client_id: ${clientId}, people: true }` };
}

/** Fills in the provider's login page, and consents. */
export async function logInAs(page, account) {
  await page.getByPlaceholder("Enter any login").fill(account);
  await page.getByPlaceholder("and password").fill("any");
  await page.getByRole("button", { name: "Sign-in" }).click();
  await page.getByRole("heading", { name: "Authorize" }).waitFor();
  await page.getByRole("button", { name: "Continue" }).click();
}

/** Starts `txco login …args`, and answers it with the address that it printed. `env` needs an XDG_CONFIG_HOME. */
export async function startLogin(args, { env, ...options }) {
  const login = start(txcoBin, ["login", ...args], { ...options, env: { BROWSER: "true", ...env } });
  const [, address] = await login.prints(/^ {2}(http\S+)\n/m);
  return { ...login, address };
}

/** Runs `txco login …args` as `account`, in a new context of `browser`. Answers `{code, stdout, stderr}`. */
export async function txcoLogin(browser, account, args, options) {
  const { address, ended } = await startLogin(args, options);
  const page = await browser.newPage();
  await page.goto(address);
  if (args.includes("--device")) await page.getByRole("button", { name: "Continue" }).click();
  await logInAs(page, account);
  return ended.finally(() => page.close());
}
