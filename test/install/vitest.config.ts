import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/install/*.install.ts"],
    setupFiles: ["test/support/setup.ts"],
    testTimeout: 600_000,
    hookTimeout: 120_000,
  },
});
