import { defineConfig } from "vitest/config";

export default defineConfig({
  test: { include: ["test/issuers/*.real.ts"], setupFiles: ["test/support/setup.ts"], testTimeout: 600_000 },
});
