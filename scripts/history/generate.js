// Writes a 90-day history that ends now into a new data folder, through the real API and an injected clock.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { settingsSchema } from "../../dist/runtime/settings.js";
import { serve } from "../../dist/server/serve.js";
import { days, live } from "./story.js";
import { dayMs, World } from "./world.js";

const [data] = process.argv.slice(2);
if (data === undefined || existsSync(join(data, "ledger.db"))) {
  console.error("Name a data folder that holds no ledger yet: npm run history -- DIR");
  process.exit(2);
}

const end = Date.now();
const world = new World(end - (end % dayMs) - days * dayMs);
const settings = settingsSchema.parse({ data, adminAddr: "127.0.0.1:0", webAddr: "127.0.0.1:0", logLevel: "warn" });
const server = await serve(settings, { clock: () => world.now });
try {
  world.connect(server.client);
  await live(world, end);
} finally {
  await server.close();
}
console.log(`Wrote ${days} days of history. Serve it with: txco serve --data ${data}`);
