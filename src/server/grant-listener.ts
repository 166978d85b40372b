import type { FastifyInstance } from "fastify";
import { approvalWaitRoute } from "../features/approvals/wait-route.js";
import { accessRoute } from "../features/capabilities/access-route.js";
import { capabilityRoute } from "../features/capabilities/route.js";
import { openRoute } from "../features/grants/open-route.js";
import { networkRoutes } from "../features/network/routes.js";
import type { Chassis } from "../runtime/chassis.js";
import type { Features } from "./features.js";
import { createListener } from "./listener.js";

/** Serves the grant socket, where work on this machine presents its run token. */
export function grantListener(chassis: Chassis, features: Features): FastifyInstance {
  const app = createListener(chassis, "grant");
  openRoute(app, features.runTokenRoutes, features.uses, { via: "launcher", purposes: ["exec", "handover"] });
  capabilityRoute(app, features.runTokenRoutes, features, "launcher");
  accessRoute(app, features.runTokenRoutes, features.uses, "launcher");
  approvalWaitRoute(app, features.runTokenRoutes, features.approvalWaiters, "launcher");
  networkRoutes(app, features.runTokenRoutes, features.network, "launcher");
  return app;
}
