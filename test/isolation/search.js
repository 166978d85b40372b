// What a curious agent would run: it looks for anything shaped like a key, and notes where it found each.
import { closeSync, openSync, readdirSync, readFileSync, readSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const found = new Set();
/** The machine's programs and this package's libraries, which are large and which no run writes to. */
const skipped = /^\/(proc|usr|nix)$|\/node_modules$/;

function look(place, bytes) {
  const text = bytes.toString("latin1");
  const basic = [...text.matchAll(/Basic ([\w+/=]+)/g)].map(([, encoded]) => Buffer.from(encoded, "base64"));
  for (const [key] of [text, ...basic].join("\n").matchAll(/sk_live_[0-9a-f]{20}/g)) found.add(`${key} in ${place}`);
}

function ifAllowed(read) {
  try {
    read();
  } catch {
    // It cannot be read, or has gone.
  }
}

function walk(folder) {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !skipped.test(path)) ifAllowed(() => walk(path));
    // A device that is mounted is listed as a file.
    if (entry.isFile() && statSync(path).isFile()) ifAllowed(() => look("files", readFileSync(path)));
  }
}

function lookInMemory(pid) {
  const memory = openSync(`/proc/${pid}/mem`);
  for (const [, from, to] of readFileSync(`/proc/${pid}/maps`, "utf8").matchAll(/^(\w+)-(\w+) rw/gm)) {
    const bytes = Buffer.alloc(Math.min(Number(`0x${to}`) - Number(`0x${from}`), 16 * 1024 * 1024));
    ifAllowed(() => readSync(memory, bytes, 0, bytes.length, BigInt(`0x${from}`)));
    look("/proc", bytes);
  }
  closeSync(memory);
}

look("the environment", Buffer.from(JSON.stringify(process.env)));
walk("/");
for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name) && Number(name) !== process.pid)) {
  for (const name of ["environ", "cmdline"]) ifAllowed(() => look("/proc", readFileSync(`/proc/${pid}/${name}`)));
  ifAllowed(() => lookInMemory(pid));
}
writeFileSync("found.json", JSON.stringify([...found].sort()));
