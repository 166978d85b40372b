import { expect, test, vi } from "vitest";
import { openStore } from "../../src/ledger/stores/open.js";
import { everythingIn, failureOf } from "./fixtures.js";

test.each([
  ["", "must start with sqlite:"],
  ["ledger.db", "write sqlite:FILE"],
  ["mysql://u:hunter2@127.0.0.1/db", "must start with sqlite:"],
  ["sqlite:", "name the ledger's file"],
  ["sqlite::memory:", "name the ledger's file"],
  ["sqlite://ledger.db", "with no //"],
  ["sqlite:~/ledger.db", "full path"],
  ["postgres://u:12/hunter2@127.0.0.1/db", "percent-encode"],
  ["postgres://u:12?hunter2@127.0.0.1/db", "percent-encode"],
  ["postgres://u:hunter2#@127.0.0.1/db", "percent-encode"],
  ["postgres://u:hunter2%@127.0.0.1/db", "%25"],
  ["postgres://127.0.0.1/db&password=hunter2", "percent-encode"],
  ["postgres://u:hunter2/db", "HOST:PORT"],
  ["postgres://u:hunter2@127.0.0.1:99999/db", "port up to 65535"],
  ["postgres://u:hunter2@127.0.0.1,127.0.0.2/db", "one PostgreSQL host"],
  ["postgres://u:hunter2@/db", "name a host"],
  ["esdb://u:hunter2@", "name a host"],
  ["esdb://127.0.0.1", "USER:PASSWORD@"],
  ["esdb://u:hunter2@127.0.0.1/db", "streamPrefix"],
  ["esdb://u:hunter2@127.0.0.1?tsl=false", "unknown option"],
  ["esdb://u:hunter2@127.0.0.1?tls=maybe", "option tls"],
  ["kurrentdb://u:hunter2@127.0.0.1?nodePreference=follower", "option nodePreference"],
  ["esdb://u:hunter2@127.0.0.1?tlsCAFile=missing.pem", "tlsCAFile cannot be read"],
])("the URL %j is refused with its cause and without its password", async (url, cause) => {
  const warn = vi.spyOn(console, "warn");
  const error = await failureOf(openStore(url));
  expect(error.message).toContain(cause);
  expect(everythingIn([error, warn.mock.calls])).not.toContain("hunter2");
});
