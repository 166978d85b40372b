import { authorizeControl, claimControl, requestControl } from "../../commands/agents/controls.js";
import { requestOf } from "../../projections/agents/controls.js";
import type { Replayer } from "./replayer.js";

const request: Replayer<"ControlRequested"> = {
  decider: ({ data }) => requestControl(requestOf(data), data.capability_held),
  drawnId: ({ data }) => data.control,
};

const claim: Replayer<"ControlClaimed"> = { decider: ({ data }) => claimControl(data.control, data.claim) };

const authorization: Replayer<"ControlAuthorized"> = {
  decider: ({ data }) => authorizeControl(data.control, data.findings),
  drawnId: ({ data }) => data.authorization,
};

const refusal: Replayer<"ControlRefused"> = {
  decider: ({ data: { control, claim, findings } }) =>
    findings === undefined ? claimControl(control, claim) : authorizeControl(control, findings),
};

/** Whether a capability was shown, and what the watcher found on its host, are recorded inputs. */
export const controlReplayers = {
  ControlRequested: request,
  ControlClaimed: claim,
  ControlAuthorized: authorization,
  ControlRefused: refusal,
};
