// The library throws unless this comes first.
import "reflect-metadata";
import { KeyObject, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import { createSecureContext, type SecureContext } from "node:tls";
import * as x509 from "@peculiar/x509";
import { dayMs } from "../system/time.js";

const algorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };

export interface RunAuthority {
  /** The CA's certificate, as PEM. */
  readonly certificate: string;
  contextFor(host: string): Promise<SecureContext>;
}

function newKeys(extractable: boolean): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(algorithm, extractable, ["sign", "verify"]);
}

/** A CA for one run. Its key cannot be exported, and goes with the process. The extensions are what Python demands. */
export async function newRunAuthority(): Promise<RunAuthority> {
  const keys = await newKeys(false);
  // Backdated for a slow clock, and as long as every client accepts, since a renewed run has no end.
  const validity = { notBefore: new Date(Date.now() - dayMs), notAfter: new Date(Date.now() + 365 * dayMs) };
  const root = await x509.X509CertificateGenerator.createSelfSigned({
    ...validity,
    // Clients look an issuer up by its name, so the CAs of nested runs must differ in it.
    name: `CN=txco run ${webcrypto.randomUUID()}`,
    keys,
    signingAlgorithm: algorithm,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });

  const issue = async (host: string): Promise<SecureContext> => {
    const { publicKey, privateKey } = await newKeys(true);
    const leaf = await x509.X509CertificateGenerator.create({
      ...validity,
      subject: "O=txco run",
      issuer: root.subject,
      publicKey,
      signingKey: keys.privateKey,
      signingAlgorithm: algorithm,
      extensions: [
        new x509.BasicConstraintsExtension(false, undefined, true),
        new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
        new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
        new x509.SubjectAlternativeNameExtension([{ type: isIP(host) ? "ip" : "dns", value: host }]),
        await x509.AuthorityKeyIdentifierExtension.create(keys.publicKey),
      ],
    });
    const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" });
    return createSecureContext({ cert: leaf.toString("pem"), key });
  };

  const contexts = new Map<string, Promise<SecureContext>>();
  const contextFor = (host: string): Promise<SecureContext> => {
    const context = contexts.get(host) ?? issue(host);
    contexts.set(host, context);
    return context;
  };
  return { certificate: `${root.toString("pem")}\n`, contextFor };
}
