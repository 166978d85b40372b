import type { FastifyInstance } from "fastify";
import { subscriptionRoutes } from "../features/agents/subscription-routes.js";
import { approvalWaitRoute } from "../features/approvals/wait-route.js";
import { accessRoute } from "../features/capabilities/access-route.js";
import { capabilityRoute } from "../features/capabilities/route.js";
import { openRoute } from "../features/grants/open-route.js";
import { signInRoutes } from "../features/identity/sign-in-routes.js";
import { issuerRoutes } from "../features/issuer/routes.js";
import { networkRoutes } from "../features/network/routes.js";
import type { Chassis } from "../runtime/chassis.js";
import { requireCredential } from "./bearer-auth.js";
import { consoleRoutes } from "./console/routes.js";
import { downloadRoutes } from "./download-routes.js";
import type { Features } from "./features.js";
import { healthRoutes } from "./health-routes.js";
import { createListener } from "./listener.js";
import { opRoutes } from "./op-routes.js";
import { openApiRoute } from "./openapi-route.js";
import type { Tls } from "./tls.js";

export async function adminListener(
  chassis: Chassis,
  features: Features,
  tls: Tls | undefined,
): Promise<FastifyInstance> {
  const app = createListener(chassis, "admin", tls);
  await openApiRoute(app);
  healthRoutes(app, chassis);
  // Before the requests in flight are awaited, since a question may be waiting on a long catch-up.
  app.addHook("preClose", () => features.audit.close());
  // A workspace command's token is not taken here, so that without the grant socket it can open nothing itself.
  openRoute(app, features.runTokenRoutes, features.uses, { via: "http", purposes: ["handover"] });
  capabilityRoute(app, features.runTokenRoutes, features, "http");
  accessRoute(app, features.runTokenRoutes, features.uses, "http");
  approvalWaitRoute(app, features.runTokenRoutes, features.approvalWaiters, "http");
  networkRoutes(app, features.runTokenRoutes, features.network, "http");
  signInRoutes(app, features.signIns);
  issuerRoutes(app, chassis.tenants, chassis.settings.issuerUrl);

  // Every route that takes a credential sets this first.
  app.decorateRequest("tenant", "");
  app.addHook("onResponse", ({ tenant }, { statusCode: status }, done) => {
    if (tenant !== "" && (status === 401 || status === 403)) chassis.metrics.refusedCalls.inc({ status });
    done();
  });
  const tenantRoutes = async (scope: FastifyInstance): Promise<void> => {
    requireCredential(scope, chassis.tenants, features.authenticator, chassis.rates.credential);
    opRoutes(scope, chassis.tenants, features.ops);
    downloadRoutes(scope, chassis.tenants, features.downloads);
    subscriptionRoutes(scope, chassis);
  };
  await app.register(tenantRoutes, { prefix: "/v1/tenants/:tenant" });
  await consoleRoutes(app, chassis.tenants, features);
  return app;
}
