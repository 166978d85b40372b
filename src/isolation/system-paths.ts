import { existsSync, readdirSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { packageFile } from "../system/package-file.js";
import { contains } from "./paths.js";

const programFolders = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"];
const programPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";

/** What programs need of /etc. The rest may hold a password or a key, as gitconfig, npmrc and ssl/private can. */
const settings = `alternatives ld.so.cache ld.so.conf ld.so.conf.d passwd group nsswitch.conf hosts protocols services
  localtime timezone locale.alias os-release mime.types terminfo inputrc fonts ssl/certs ssl/cert.pem ssl/openssl.cnf
  ca-certificates pki/ca-trust pki/tls/certs pki/tls/openssl.cnf crypto-policies`.split(/\s+/);
const runtimeSettings = /^(java|python3|perl)/;

/** The Node that runs this, with its libraries and global packages if it is an installation of its own. */
function nodePaths(): string[] {
  const prefix = resolve(process.execPath, "../..");
  const installed = existsSync(join(prefix, "include/node"));
  return installed ? [dirname(process.execPath), join(prefix, "lib")] : [process.execPath];
}

/** What `txco` runs from, and no more of a checkout. A package manager may keep its libraries beside it. */
function ownPaths(): string[] {
  const own = ["bin", "dist", "package.json", "node_modules"].map((name) => fileURLToPath(packageFile(name)));
  return [...(/^.*?\/node_modules(?=\/)/.exec(fileURLToPath(packageFile(""))) ?? []), ...own];
}

/** What all isolated work may read. */
export function systemPaths(): string[] {
  const etc = [...settings, ...readdirSync("/etc").filter((name) => runtimeSettings.test(name))];
  return [...programFolders, ...etc.map((name) => `/etc/${name}`), ...nodePaths(), ...ownPaths()].filter(existsSync);
}

/** The `PATH` of isolated work. It ends with `txco`, wherever that is installed. */
export function systemSearchPath(): string {
  const node = contains("/usr", process.execPath) ? [] : [dirname(process.execPath)];
  return [...node, programPath, fileURLToPath(packageFile("bin"))].join(":");
}
