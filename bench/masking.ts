import { createHash } from "node:crypto";
import { Masker } from "../dist/masking/index.js";
import { atLeast, type Figure } from "./figures.js";
import { rounds } from "./wrk.js";

const outputBytes = 8 * 1024 * 1024;
const passes = 8;
/** What one read of a pipe returns. */
const writeBytes = 64 * 1024;
const linesPerSecret = 1000;

const noise = (seed: unknown, length: number) =>
  createHash("shake256", { outputLength: length }).update(String(seed)).digest();
const random = (seed: unknown, length: number, encoding: BufferEncoding = "base64url") =>
  noise(seed, length).toString(encoding).slice(0, length);
const pem = (n: number) =>
  `-----BEGIN PRIVATE KEY-----\n${noise(n, 1200).toString("base64").replace(/.{64}/g, "$&\n")}-----END PRIVATE KEY-----\n`;

const secretKinds: ((n: number) => string)[] = [
  (n) => `ghp_${random(n, 36)}`,
  (n) => `sk_live_${random(n, 24)}`,
  (n) => random(n, 40, "hex"),
  (n) => random(n, 40, "base64"),
  (n) => `${random(n, 6)}&'"% \\<${random(-n, 6)}!`,
  (n) => `postgres://app:${random(n, 20)}@db-${n}.internal:5432/app`,
  (n) => JSON.stringify({ type: "service_account", client_id: random(n, 21), private_key: pem(n) }),
  pem,
];
const secrets = Array.from({ length: 64 }, (_, n) => secretKinds[n % secretKinds.length](n));

const words = "account build cache client deploy error handler index module parser request server token user".split(
  " ",
);
const word = (n: number, which: number) => words[noise(n, 8)[which] % words.length];
const time = (n: number) => new Date(1_772_000_000_000 + n * 137).toISOString();

const lineKinds: Record<string, (n: number) => string> = {
  "a build log": (n) =>
    `${time(n)} [${n % 100}%] Compiling src/${word(n, 0)}/${word(n, 1)}-${word(n, 2)}.ts for the ${word(n, 3)} (${random(n, 12, "hex")}) in ${n % 977} ms`,
  "JSON lines": (n) =>
    JSON.stringify({
      time: time(n),
      level: "info",
      id: random(n, 32, "hex"),
      url: `https://api.example.com/v1/${word(n, 0)}?q=${word(n, 1)}%20${word(n, 2)}&page=${n % 50}`,
      msg: `the ${word(n, 3)} "${word(n, 4)}" answered`,
      ms: n % 977,
    }),
  "coloured test results": (n) =>
    ` \x1b[32m✓\x1b[39m test/${word(n, 0)}/${word(n, 1)}.test.ts > the ${word(n, 2)} keeps its ${word(n, 3)} after a ${word(n, 4)} \x1b[2m${n % 977}ms\x1b[22m`,
  "wrapped base64": (n) => random(`line ${n}`, 76, "base64"),
};

/** Output of these kinds of line in turn, and how many secrets it holds. */
function outputOf(kinds: ((n: number) => string)[]) {
  const lines: string[] = [];
  for (let size = 0, n = 1; size < outputBytes; n++) {
    const secret = secrets[(n / linesPerSecret) % secrets.length];
    lines.push(n % linesPerSecret === 0 ? `using ${secret}.` : kinds[n % kinds.length](n));
    size += lines[n - 1].length + 1;
  }
  return { bytes: Buffer.from(lines.join("\n")), secretCount: Math.floor(lines.length / linesPerSecret) };
}

/** By CPU time, which other work on the machine disturbs less than the clock. */
function megabytesPerSecond(masker: Masker, bytes: Buffer) {
  const stream = masker.stream();
  const before = process.cpuUsage();
  for (let pass = 0; pass < passes; pass++) {
    for (let at = 0; at < bytes.length; at += writeBytes) stream.write(bytes.subarray(at, at + writeBytes));
  }
  stream.end();
  const { user, system } = process.cpuUsage(before);
  return (bytes.length * passes) / (user + system);
}

export async function masking(): Promise<Figure[]> {
  const masker = new Masker(secrets.map((secret) => Buffer.from(secret)));
  const outputs = [
    ["all of these in turn", Object.values(lineKinds)] as const,
    ...Object.entries(lineKinds).map(([name, kind]) => [name, [kind]] as const),
  ];
  return outputs.map(([name, kinds]) => {
    const { bytes, secretCount } = outputOf([...kinds]);
    const masked = masker.mask(bytes).toString().split("using [REDACTED].").length - 1;
    if (masked !== secretCount) throw new Error(`${masked} of ${secretCount} secrets were masked`);
    const rates = Array.from({ length: rounds }, () => megabytesPerSecond(masker, bytes)).sort((a, b) => a - b);
    const target = name.startsWith("all") ? atLeast(200) : undefined;
    return { measure: `MB a CPU second with 64 secrets: ${name}`, value: rates[Math.floor(rounds / 2)], target };
  });
}
