/** Every request that the simulator makes, and so enough to tell whether one list allows more than another. */
export const methods = ["GET", "POST", "DELETE"];
export const paths = ["/a/x", "/a/y", "/b", "/b/c", "/a/../b", "/a/%2e%2e/b"];

/** The first line of `allow` that lets the request through. */
export function listing({ allow }, method, path) {
  if (/\.\.|%2e/.test(path)) return undefined;
  return allow.find((entry) =>
    RegExp(`^${entry.replace("ANY", "[A-Z]+").replace("*", ".*")}$`).test(`${method} ${path}`),
  );
}

/** What these sandboxes say of one origin, in their order. */
export function declaring(sandboxes, origin) {
  return Object.entries(sandboxes).flatMap(([sandbox, { network }]) =>
    network?.[origin] ? { sandbox, ...network[origin] } : [],
  );
}

export const routeOf = (sandboxes, { origin, method, path }) =>
  declaring(sandboxes, origin).find((declared) => listing(declared, method, path));

/** Whether the child could send a secret anywhere, or in any way, that the parent could not. */
export function sendsMore(child, parent) {
  const sendable = (sandboxes) =>
    Object.values(sandboxes).flatMap(({ network = {} }) =>
      Object.entries(network).flatMap(([origin, declared]) =>
        methods.flatMap((method) =>
          paths
            .filter((path) => listing(declared, method, path))
            .map((path) => `${declared.secret} ${declared.header} ${method} ${origin}${path}`),
        ),
      ),
    );
  const allowed = sendable(parent);
  return sendable(child).some((request) => !allowed.includes(request));
}
