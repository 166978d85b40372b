import { readFileSync } from "node:fs";
import { packageFile } from "./package-file.js";

export const version: string = JSON.parse(readFileSync(packageFile("package.json"), "utf8")).version;

export const userAgent = `txco-ledger/${version}`;
