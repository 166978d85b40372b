import { event, secretVersion, semantics } from "./fields.js";
import { httpTarget, presentation, refusalReason } from "./grants/requests.js";
import { principalName, runName, sandboxName, secretName } from "./names.js";

const use = {
  ...presentation.shape,
  principal: principalName,
  run: runName,
  sandbox: sandboxName,
  ...secretVersion.shape,
};

export const networkEvents = {
  NetworkCalled: event("A request went to the origin with this secret version added. It is a use, and no release.", {
    ...use,
    ...httpTarget.required().shape,
  }),
  NetworkRefused: event("A request to the origin was refused, and was not sent.", {
    ...presentation.shape,
    principal: principalName.optional(),
    run: runName.optional(),
    ...httpTarget.shape,
    name: secretName.optional(),
    reason: refusalReason,
    semantics,
  }),
  SecretEchoed: event("The origin's answer held the secret. It was masked, and still counts as received.", {
    ...use,
    origin: httpTarget.shape.origin,
  }),
};
