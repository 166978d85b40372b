import { randomBytes } from "node:crypto";
import { SecretBytes } from "./secret-bytes.js";

/** A credential or app password: `txco_<label>_<id>_<random>`. The ledger keeps only its fingerprint. */
export function generateBearer(label: string, id: string): SecretBytes {
  return new SecretBytes(Buffer.from(`txco_${label}_${id}_${randomBytes(32).toString("hex")}`));
}

export function parseBearer(text: string): { label: string; id: string; secret: SecretBytes } | undefined {
  const [, label, id] = /^txco_([a-z]{1,16})_([a-z]{3}_[a-z0-9]{1,60})_[0-9a-f]{64}$/.exec(text) ?? [];
  return label && id ? { label, id, secret: new SecretBytes(Buffer.from(text)) } : undefined;
}
