import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "esbuild";

function writeNotices(libraries, file) {
  const licenseOf = (name) => readdirSync(`node_modules/${name}`).find((each) => each.startsWith("LICENSE"));
  const notices = libraries.map((name) => `${name}\n\n${readFileSync(`node_modules/${name}/${licenseOf(name)}`)}`);
  writeFileSync(file, notices.join("\n\n"));
}

async function bundle(libraries, options) {
  rmSync(options.outdir, { recursive: true, force: true });
  await build({ bundle: true, format: "esm", ...options }).catch(() => process.exit(1));
  writeNotices(libraries, `${options.outdir}/LICENSES.txt`);
}

// The console's libraries are bundled into it, so the package needs none of them at run time.
await bundle(["preact", "uplot", "fflate"], {
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"].map((file) => `src/console/${file}`),
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "dist/console",
  minify: true,
  target: ["chrome111", "firefox115", "safari16.4"],
});

// Loading hundreds of small modules was half of every command's time.
const inlined = ["commander", "zod", "fastify-type-provider-zod", "@fastify/error"];
const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const programs = ["cli/main", "cli/agents/watcher-main", "cli/agents/leader-main"];
const threads = readdirSync("src", { recursive: true }).filter((file) => file.endsWith("-thread.ts"));
await bundle(inlined, {
  entryPoints: [...programs, ...threads].map((entry) => `dist/${entry.replace(/\.ts$/, "")}.js`),
  entryNames: "[name]",
  outdir: "dist/bundle",
  splitting: true,
  platform: "node",
  // The CommonJS libraries among them require Node's built-ins.
  banner: {
    js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
  },
  external: Object.keys(dependencies).filter((name) => !inlined.includes(name)),
});

// Each is one CommonJS file, because starting Node's loader of ES modules would be a fifth of its time.
await build({
  entryPoints: {
    launcher: "dist/sandbox-cli/main.js",
    supervisor: "dist/cli/isolation/supervisor-main.js",
    run: "dist/cli/run/run-loader.js",
  },
  outdir: "dist/bundle",
  outExtension: { ".js": ".cjs" },
  bundle: true,
  platform: "node",
});

const inlinedInRun = ["commander", "zod", "csv-stringify", "jose"];
await build({
  entryPoints: ["dist/cli/run/run-main.js"],
  outfile: "dist/bundle/run.body.js",
  bundle: true,
  minify: true,
  platform: "node",
  external: [...Object.keys(dependencies).filter((name) => !inlinedInRun.includes(name)), "node-pty"],
  // A script that is compiled from a cache has no `import`.
  supported: { "dynamic-import": false },
  define: { "import.meta.url": "bundleUrl" },
  banner: { js: "(function (require, bundleUrl) {" },
  footer: { js: "})" },
});
writeNotices(inlinedInRun, "dist/bundle/run.LICENSES.txt");

// V8 would leave each function for its first call, and so out of the cache.
setFlagsFromString("--no-lazy");
const compiled = new Script(readFileSync("dist/bundle/run.body.js", "utf8"), { filename: "run.body.js" });
setFlagsFromString("--lazy");
const { bytecodeFile } = await import("../dist/cli/run/bytecode-file.js");
writeFileSync(`dist/bundle/${bytecodeFile}`, compiled.createCachedData());
