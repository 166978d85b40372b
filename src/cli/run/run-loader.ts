// Starts the bundle of `txco run`, from the bytecode that the build made if this is the Node that it was made with.
import { existsSync, readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { Script } from "node:vm";
import { bytecodeFile } from "./bytecode-file.js";

const filename = `${__dirname}/run.body.js`;
const bytecode = `${__dirname}/${bytecodeFile}`;
const script = new Script(readFileSync(filename, "utf8"), {
  filename,
  ...(existsSync(bytecode) && { cachedData: readFileSync(bytecode) }),
});
script.runInThisContext()(require, pathToFileURL(filename).href);
