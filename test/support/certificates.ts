import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { scratch } from "./scratch.js";

/** A private certificate authority. Certificates and keys are given as the paths of PEM files. */
export function newAuthority(name = "Test authority") {
  const folder = scratch();
  let made = 0;
  function make(subject: string, more: string[]) {
    const [cert, key] = [join(folder, `${++made}.crt`), join(folder, `${made}.key`)];
    const request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1".split(" ");
    execFileSync("openssl", [...request, "-subj", `/CN=${subject}`, "-out", cert, "-keyout", key, ...more], {
      stdio: "pipe",
    });
    return { cert, key };
  }
  const root = make(name, []);
  return {
    cert: root.cert,
    issue: (host: string) =>
      make(host, [
        ...["-CA", root.cert, "-CAkey", root.key],
        ...["-addext", `subjectAltName=DNS:${host}`, "-addext", "basicConstraints=CA:FALSE"],
      ]),
  };
}
