import type { Masker } from "../../masking/index.js";
import type { RunGrant } from "../../projections/grants/run-grants.js";
import { type Gateway, startGateway } from "../../proxy/gateway.js";
import type { Tenant } from "../../runtime/tenant.js";
import { newId } from "../../system/ids.js";
import type { Bearer } from "../grants/run-token-routes.js";
import type { Network } from "./network.js";

export interface CommandNetwork {
  readonly tenant: Tenant;
  readonly grant: RunGrant;
  readonly tokenId: string;
  readonly masker: Masker;
  /** For an isolated command: see `GatewayOptions`. It then reaches only its origins. */
  readonly advertisedPort?: number | undefined;
}

/** The gateway of a rule's command, inside the chassis. Undefined if its grant has no network. */
export async function commandGateway(
  network: Network,
  { tenant, grant, tokenId, masker, advertisedPort }: CommandNetwork,
): Promise<Gateway | undefined> {
  if (grant.sandboxes.every(({ uses }) => uses === undefined)) return undefined;
  const bearer = (): Bearer => ({
    requester: { tenant, caller: { rid: newId("rid"), actor: { kind: "run", id: grant.id } } },
    presentation: { grant: grant.id, via: "launcher", token_id: tokenId },
  });
  const hasEnded = async (): Promise<boolean> => (await network.origins(bearer())) === undefined;
  return startGateway({
    origins: (await network.origins(bearer())) ?? [],
    send: (request) => network.send(bearer(), request),
    lookup: network.lookupFor(grant),
    confinedUntil: advertisedPort === undefined ? undefined : hasEnded,
    advertisedPort,
    masker,
    // A rule chooses its command's variables, and must not have the chassis read a file that one of them names.
    inherited: {},
  });
}
