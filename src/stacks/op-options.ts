const onEveryOp = ["into", "redact", "omit"];

/** The `WITH` keys of each op, by its scheme or, for `txco://`, by its name. */
const optionsByOp = new Map<string, string[]>(
  Object.entries({
    http: ["method", "timeout", "secrets.headers"],
    cap: ["input", "timeout"],
    workspace: ["command", "args", "stdin", "cwd", "env", "secrets.env", "grant", "sandbox", "workspace", "timeout"],
    "grant/put": ["principal", "kind", "name", "verbs", "reason"],
    "grant/list": ["principal", "kind", "name", "include_revoked"],
    "grant/revoke": ["id", "principal", "kind", "name", "reason"],
    "delegate/mint": ["principal", "run", "allow", "workspace", "node_class", "ttl", "budget", "parent", "generation"],
    "delegate/get": ["id"],
    "delegate/revoke": ["id", "reason"],
    "delegate/close": ["id", "reason"],
    "principal/create": ["principal"],
    "principal/disable": ["principal", "disabled"],
    "user/create": ["email", "display_name", "verified"],
    "user/get": ["id", "email"],
    "user/disable": ["id", "disabled"],
    "credential/create": ["principal", "scopes", "label"],
    "credential/list": ["principal", "include_revoked"],
    "credential/revoke": ["id", "principal"],
    "credential/verify": ["password", "scope"],
    "notebook/append": ["notebook", "type", "data", "object_key", "namespace"],
    "notebook/read": ["notebook", "namespace", "after", "since", "until", "tail", "type", "limit"],
  }),
);

/** The options that `op` takes, or undefined for an op whose options lint does not check. */
export function optionsOf(op: string): string[] | undefined {
  const own = optionsByOp.get(op);
  return own && [...own, ...onEveryOp];
}
