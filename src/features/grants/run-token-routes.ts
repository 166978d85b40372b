import type { FastifyRequest } from "fastify";
import type { TokenPurpose } from "../../events/grants/grants.js";
import type { Presentation, Via } from "../../events/grants/requests.js";
import type { Chassis } from "../../runtime/chassis.js";
import type { Presenter } from "./grant-uses.js";

export const runGrantHeader = "txco-run-grant";

/** A listener's side of a presentation: how it is recorded, and which tokens it takes. */
export interface Entrance {
  readonly via: Via;
  readonly purposes: readonly TokenPurpose[];
}

export interface Bearer {
  readonly presenter: Presenter;
  readonly presentation: Presentation;
}

/** The work that a request's run token names. A forged token belongs to no tenant: it is only counted and logged. */
export async function runBearer(
  chassis: Chassis,
  request: FastifyRequest,
  entrance: Entrance,
): Promise<Bearer | undefined> {
  const genuine = await chassis.runTokens.verify(request.headers[runGrantHeader]?.toString() ?? "");
  if (genuine === undefined) {
    chassis.metrics.forgedTokens.inc();
    chassis.log.warn({ rid: request.id }, "a run token was missing, or did not verify");
    return undefined;
  }
  const { tenant, claims } = genuine;
  if (!entrance.purposes.includes(claims.purpose)) {
    chassis.log.warn(
      { rid: request.id, grant: claims.grant },
      "a workspace command's token came to the wrong listener",
    );
    return undefined;
  }
  return {
    presenter: { chassis, tenant, caller: { rid: request.id, actor: { kind: "run", id: claims.grant } } },
    presentation: { grant: claims.grant, via: entrance.via, token_id: claims.jti },
  };
}
