import type {} from "@fastify/swagger";
import type { FastifyInstance } from "fastify";
import { z } from "zod";

const schema = { summary: "This document.", response: { 200: z.looseObject({ openapi: z.string() }) } };

/** Anyone may ask for the document, so it is made only once. */
export function openApiRoute(app: FastifyInstance): void {
  let document: Buffer | undefined;
  app.get("/openapi.json", { schema }, async (_request, reply) => {
    document ??= Buffer.from(JSON.stringify(app.swagger()));
    return reply.type("application/json; charset=utf-8").send(document);
  });
}
