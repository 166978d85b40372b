/** How a run's network names, in NODE_OPTIONS, the file that leads Node's connections to it. */
const requirements = /--require "(?:[^"\\]|\\.)*\/node-preload\.cjs"/g;

/** A sandbox's NODE_OPTIONS replaces the inherited one. The network's part of that must stay, or Node loses its way. */
export function keepingPreload(
  variables: ReadonlyMap<string, Buffer>,
  inherited: string | undefined,
): ReadonlyMap<string, Buffer> {
  const own = variables.get("NODE_OPTIONS");
  const preloads = own && inherited?.match(requirements);
  if (!own || !preloads) return variables;
  return new Map(variables).set("NODE_OPTIONS", Buffer.concat([Buffer.from(`${preloads.join(" ")} `), own]));
}
