import { checkIsolation } from "../../features/workspaces/isolation.js";
import type { Settings } from "../../runtime/settings.js";
import { Check, type Finding } from "./finding.js";

const isolation = new Check("isolation");

function tryBubblewrap(): Promise<Finding> {
  return checkIsolation([]).then(
    () => isolation.ok("bubblewrap can isolate work"),
    (error: Error) => {
      const cause = error.message.replace(", so the work was not run", "");
      return isolation.failWith({ message: cause }, "install bubblewrap");
    },
  );
}

/** Only `txco run --isolate` needs it. */
export async function checkClientIsolation(): Promise<Finding> {
  const finding = await tryBubblewrap();
  return finding.status === "ok" ? finding : { ...finding, status: "warn" };
}

export async function checkNodeIsolation({ allowIsolatedWorkspace, allowLocalWorkspace }: Settings): Promise<Finding> {
  if (allowIsolatedWorkspace) return tryBubblewrap();
  if (!allowLocalWorkspace) return isolation.skip("this node runs no commands");
  return isolation.warn(
    "rules' commands run as the node's user, so they can read the master key",
    "use --allow-isolated-workspace in place of --allow-local-workspace",
  );
}
