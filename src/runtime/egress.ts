import { lookup } from "node:dns";
import { BlockList, isIP, type LookupFunction } from "node:net";
import type { Dispatcher } from "undici";

/** Loopback, link-local, private and reserved. `0.0.0.0` reaches this machine, and the last is Azure's host agent. */
const internalV4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32`.split(/\s+/);
/** The same, and the tunnels that can carry an IPv4 address. `::/96` holds `::` and `::1`. */
const internalV6 = "::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 2002::/16 fc00::/7 fe80::/9 ff00::/8".split(" ");

function familyOf(address: string): "ipv4" | "ipv6" {
  return isIP(address) === 4 ? "ipv4" : "ipv6";
}

/** It matches an IPv4-mapped IPv6 address by its IPv4 address. A bare address is a range of one. */
function rangesOf(cidrs: readonly string[]): BlockList {
  const ranges = new BlockList();
  for (const [address = "", prefix] of cidrs.map((cidr) => cidr.split("/"))) {
    if (prefix === undefined) ranges.addAddress(address, familyOf(address));
    else ranges.addSubnet(address, Number(prefix), familyOf(address));
  }
  return ranges;
}

/** Where NAT64 puts an IPv4 range. */
function translated(cidr: string): string {
  const [address, prefix] = cidr.split("/");
  return `64:ff9b::${address}/${96 + Number(prefix)}`;
}

const internal = rangesOf([...internalV4, ...internalV4.map(translated), ...internalV6]);

/** The message names no address, since what a name resolves to is not for an operator to learn. */
export class EgressRefused extends Error {
  constructor(host: string) {
    super(
      `${host} is a loopback, link-local or private address, which files that an operator applied cannot reach; ` +
        "an admin allows it with: txco serve --allow-egress CIDR",
    );
  }
}

/** Where the chassis may connect on the word of someone who is no admin: public addresses, and the allowed ranges. */
export class Egress {
  readonly #allowed: BlockList;

  constructor(allowedCidrs: readonly string[]) {
    this.#allowed = rangesOf(allowedCidrs);
  }

  permits(address: string): boolean {
    // A block list holds nothing that it cannot parse, so that is refused first.
    if (isIP(address) === 0 || address.includes("%")) return false;
    return !internal.check(address, familyOf(address)) || this.#allowed.check(address, familyOf(address));
  }

  /**
   * For `net.connect`, which dials just what this answers, so a name cannot change between the check and the
   * connection. It is not asked about a host that is an address already: check that with `permits`.
   */
  readonly lookup: LookupFunction = (host, options, done) => {
    lookup(host, { ...options, all: true }, (error, found) => {
      const permitted = error === null ? found.filter(({ address }) => this.permits(address)) : [];
      const [first] = permitted;
      if (first === undefined) done(error ?? new EgressRefused(host), []);
      else done(null, options.all ? permitted : first.address, first.family);
    });
  };
}

export interface DialOptions {
  /** With none, any address may be dialled. */
  readonly egress?: Egress | undefined;
  /** PEM certificates to trust instead of Node's own. */
  readonly ca?: string | undefined;
}

let client: Promise<typeof import("undici")> | undefined;

/** Its connections are its own, so none that was opened without these limits is ever reused. */
export async function newDispatcher({ egress, ca }: DialOptions): Promise<Dispatcher> {
  // Lint imports the ops that dial, and should not wait for the client to load.
  client ??= import("undici");
  const { Agent, buildConnector } = await client;
  const connect = buildConnector({ ca, lookup: egress?.lookup });
  return new Agent({
    connect(target, done) {
      const refused = isIP(target.hostname) !== 0 && egress?.permits(target.hostname) === false;
      if (refused) queueMicrotask(() => done(new EgressRefused(target.hostname), null));
      else connect(target, done);
    },
  });
}
