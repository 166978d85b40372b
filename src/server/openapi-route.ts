import swagger from "@fastify/swagger";
import type { FastifyInstance, FastifySchema, RouteOptions } from "fastify";
import { jsonSchemaTransform } from "fastify-type-provider-zod";
import * as z from "zod";
import { pacing } from "../runtime/pace.js";
import { version } from "../system/version.js";

const schema = { summary: "This document.", response: { 200: z.looseObject({ openapi: z.string() }) } };

const openapi = {
  openapi: "3.1.0",
  info: { title: "txco-ledger", version },
  components: {
    securitySchemes: {
      credential: { type: "http", scheme: "bearer" },
      runToken: { type: "apiKey", in: "header", name: "Txco-Run-Grant" },
    },
  },
} as const;

/** Describes the routes that are added after it. Anyone may ask, so the document is made once, a route at a time. */
export async function openApiRoute(app: FastifyInstance): Promise<void> {
  const routes: RouteOptions[] = [];
  const converted = new Map<FastifySchema, FastifySchema>();
  app.addHook("onRoute", (route) => void routes.push(route));
  await app.register(swagger, {
    openapi,
    transform: (route) => ({
      url: route.url,
      schema: converted.get(route.schema) ?? jsonSchemaTransform(route).schema,
    }),
  });

  async function make(): Promise<Buffer> {
    const pace = pacing();
    for (const route of routes) {
      await pace();
      const { schema, url } = route;
      if (schema) converted.set(schema, jsonSchemaTransform({ schema, url, route, openapiObject: openapi }).schema);
    }
    await pace();
    const described = app.swagger();
    converted.clear();
    await pace();
    return Buffer.from(JSON.stringify(described));
  }

  let document: Promise<Buffer> | undefined;
  app.get("/openapi.json", { schema }, async (_request, reply) => {
    document ??= make();
    return reply.type("application/json; charset=utf-8").send(await document);
  });
}
