import { hash } from "node:crypto";

export function contentHash(text: string): string {
  return hash("sha256", text);
}
