import { createPublicKey, sign, verify } from "node:crypto";
import { format, inspect } from "node:util";
import { pino } from "pino";
import { describe, expect, test } from "vitest";
import { SecretBytes } from "../../src/keys/secret-bytes.js";
import { startNode } from "../support/chassis.js";
import { anId, fails, newTenant } from "../support/tenant.js";

const node = await startNode();
const [tenant, other] = [await newTenant(node), await newTenant(node)];
const keysOf = async ({ name }) => (await node.chassis.tenants.get(name)).ledger.keys;
const [keys, otherKeys] = [await keysOf(tenant), await keysOf(other)];
const { grant, token } = await tenant.mintToken();

/** PASETO's pre-authentication encoding, written from its specification so that the library is not its own witness. */
function pae(...pieces) {
  const le64 = (number) => Buffer.from(BigUint64Array.of(BigInt(number)).buffer);
  return Buffer.concat([
    le64(pieces.length),
    ...pieces.flatMap((piece) => [le64(Buffer.byteLength(piece)), Buffer.from(piece)]),
  ]);
}

const [, , payload, footer] = token.split(".").map((part) => Buffer.from(part, "base64url"));
const [message, signature] = [payload.subarray(0, -64), payload.subarray(-64)];

function made({ header = "v4.public.", claims = {}, foot = footer, key = keys.token, signed } = {}) {
  const body = Buffer.from(JSON.stringify({ ...JSON.parse(message), ...claims }));
  const whole = Buffer.concat([body, signed ?? sign(null, pae(header, body, foot, ""), key)]);
  return `${header}${whole.toString("base64url")}.${Buffer.from(foot).toString("base64url")}`;
}

describe("a run token", () => {
  test("is PASETO v4.public: Ed25519 over the encoded header, message, footer and empty assertion", () => {
    expect(pae("test").toString("hex")).toBe("0100000000000000040000000000000074657374");
    expect(token).toMatch(/^v4\.public\.[\w-]+\.[\w-]+$/);
    expect(verify(null, pae("v4.public.", message, footer, ""), createPublicKey(keys.token), signature)).toBe(true);
    expect(made()).toBe(token);
  });

  test("holds its purpose, ledger, tenant, grant and recorded id, with the key id in its footer", async () => {
    const [{ data }] = await tenant.events("TokenIssued");
    expect(JSON.parse(message)).toEqual({
      purpose: "handover",
      ledger: anId("ldg"),
      tenant: tenant.name,
      grant: grant.id,
      jti: data.token_id,
    });
    expect(JSON.parse(footer)).toMatchObject({ kid: keys.id });
  });

  test.each([
    ["changed claims under the old signature", made({ claims: { jti: "rtk_other" }, signed: signature })],
    ["a changed footer", made({ foot: ` ${footer}`, signed: signature })],
    ["no footer", token.replace(/\.[\w-]+$/, "")],
    ["a signature of zeros", made({ signed: Buffer.alloc(64) })],
    ["another version", made({ header: "v2.public." })],
    ["another purpose", made({ header: "v4.local." })],
    ["base64 padding", `${token}=`],
    ["a fifth part", `${token}.e30`],
    ["an unknown key id", made({ foot: JSON.stringify({ tenant: tenant.name, kid: "k9" }) })],
    ["the ledger's checkpoint key", made({ key: keys.checkpoint })],
    ["another tenant's key", made({ key: otherKeys.token })],
    [
      "another tenant's key and footer",
      made({ key: otherKeys.token, foot: `${footer}`.replace(tenant.name, other.name) }),
    ],
    ["another ledger's id", made({ claims: { ledger: otherKeys.ledger } })],
    ["a workspace command's purpose, on the admin listener", made({ claims: { purpose: "exec" } })],
  ])("is refused with %s, though the genuine one has just been accepted", async (_what, bad) => {
    await tenant.open(token);
    expect(await tenant.appendedBy(() => fails(tenant.open(bad), "refused"))).toEqual([]);
  });
});

test("SecretBytes never prints, and gives its bytes only when asked", () => {
  const secret = new SecretBytes(Buffer.from("hunter2hunter2"));
  const lines = [];
  pino({ base: null, timestamp: false }, { write: (line) => lines.push(line) }).info({ secret }, "%s", secret);
  expect([
    `${secret}`,
    format("%s %o %j", secret, secret, secret),
    inspect([secret], { showHidden: true }),
    ...lines,
  ]).toEqual([
    "[REDACTED]",
    '[REDACTED] [REDACTED] "[REDACTED]"',
    "[ [REDACTED], [length]: 1 ]",
    '{"level":30,"secret":"[REDACTED]","msg":"[REDACTED]"}\n',
  ]);
  expect([inspect(secret, { customInspect: false }), { ...secret }, structuredClone(secret)]).toEqual([
    "SecretBytes {}",
    {},
    {},
  ]);
  expect(secret.reveal().toString()).toBe("hunter2hunter2");
});
