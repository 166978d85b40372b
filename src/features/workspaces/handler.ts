import * as z from "zod";
import { workspaceName } from "../../events/names.js";
import { parseParams, withoutEngineKeys } from "../../runtime/op.js";
import type { OpHandler } from "../../runtime/op-handler.js";
import { asWorkspaceError, WorkspaceError } from "./errors.js";
import { execParams } from "./params.js";
import type { Workspaces } from "./workspaces.js";

const into = "_workspace";
const named = z.object({ workspace: workspaceName });

/** `workspace://NAME/exec`. */
export function workspaceHandler(workspaces: Workspaces): OpHandler {
  return async (run, call) => {
    try {
      const name = /:\/\/(.+)\/exec$/.exec(call.target)?.[1];
      if (name === undefined) throw new WorkspaceError("bad_request", "a workspace's only op is workspace://NAME/exec");
      const params = parseParams(execParams, withoutEngineKeys(call.params));
      const { workspace } = parseParams(named, { workspace: params.workspace ?? name });
      return { into, value: await workspaces.exec({ run, call, workspace, params }) };
    } catch (error) {
      const known = asWorkspaceError(error);
      if (known === undefined) throw error;
      const { code, message, approval } = known;
      return {
        into,
        value: {},
        also: { workspace: { error: { code, message, ...(approval && { approval }) } } },
        failed: true,
      };
    }
  };
}
