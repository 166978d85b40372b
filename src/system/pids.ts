import { readdirSync } from "node:fs";

export function allPids(): number[] {
  return readdirSync("/proc").map(Number).filter(Number.isInteger);
}
