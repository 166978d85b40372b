// Starts the bundle of `txco run` from the bytecode that the build made. V8 ignores that of another version of Node.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";

const filename = `${__dirname}/run.body.js`;
const script = new Script(readFileSync(filename, "utf8"), {
  filename,
  cachedData: readFileSync(`${__dirname}/run.cache`),
});
script.runInThisContext()(require, pathToFileURL(filename).href);
