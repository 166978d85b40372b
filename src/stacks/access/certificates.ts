import { X509Certificate } from "node:crypto";
import * as z from "zod";

function areCertificates(pem: string): boolean {
  try {
    return pem.split(/(?=-----BEGIN)/).every((each) => each.trim() === "" || new X509Certificate(each));
  } catch {
    return false;
  }
}

export const certificates: z.ZodString = z
  .string("must be PEM certificates")
  .regex(/^(\s*-----BEGIN CERTIFICATE-----[\s\w+/=]+-----END CERTIFICATE-----)+\s*$/, {
    error: "must be the text of PEM certificates, in a block that starts with |",
    abort: true,
  })
  .refine(areCertificates, "is cut short or has lost its line breaks; paste it again, in a block that starts with |");
