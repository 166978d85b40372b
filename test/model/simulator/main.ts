import { spawn } from "node:child_process";
import { once } from "node:events";
import { rmSync } from "node:fs";
import { bundleSimulator } from "./bundle.js";

const { file, args } = bundleSimulator(process.cwd());
const simulator = spawn(process.execPath, [...args, ...process.argv.slice(2)], { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM"] as const) process.on(signal, () => simulator.kill(signal));
const [status] = await once(simulator, "exit");
rmSync(file);
process.exitCode = status ?? 1;
