import type { FastifyInstance } from "fastify";
import type { Chassis } from "../chassis/chassis.js";
import { capabilityRoute } from "./capability-route.js";
import { createListener } from "./listener.js";
import { openRoute } from "./open-route.js";

/** Serves the grant socket, where work on this machine presents its run token. */
export function grantListener(chassis: Chassis): FastifyInstance {
  const app = createListener(chassis, "grant");
  openRoute(app, chassis, { via: "launcher", purposes: ["exec", "handover"] });
  capabilityRoute(app, chassis, "launcher");
  return app;
}
