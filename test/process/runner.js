// Stands in for `txco run` around runChild: `node runner.js PROGRAM...`, with KEY's value in base64 in OPENED_KEY.
import { endBySignal } from "../../dist/cli/io/signals.js";
import { runChild } from "../../dist/cli/run/child.js";
import { Masker } from "../../dist/masking/index.js";

const { OPENED_KEY = btoa("s3cr3t-t0ken"), ...env } = process.env;
const exactEnv = new Map([["KEY", Buffer.from(OPENED_KEY, "base64")]]);
const { exitCode, signal } = await runChild({
  argv: process.argv.slice(2),
  env,
  exactEnv,
  masker: new Masker([...exactEnv.values()]),
});
process.exitCode = exitCode;
if (signal !== undefined) endBySignal(signal);
