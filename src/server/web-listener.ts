import type { FastifyInstance } from "fastify";
import type { Chassis } from "../chassis/chassis.js";
import { createListener, type Tls } from "./listener.js";

export function webListener(chassis: Chassis, tls: Tls | undefined): FastifyInstance {
  return createListener(chassis, "web", tls);
}
