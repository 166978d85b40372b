import { readFile } from "node:fs/promises";
import type { FastifyInstance, RouteHandlerMethod } from "fastify";
import { packageFile } from "../../system/package-file.js";

const folder = packageFile("dist/console/");

const assets = { "main.js": "text/javascript", "main.css": "text/css", "icon.svg": "image/svg+xml" };

function sending(file: string, type: string): RouteHandlerMethod {
  return async (_request, reply) => reply.type(`${type}; charset=utf-8`).send(await readFile(new URL(file, folder)));
}

/** Every view is the same page, which holds no data. */
export function pageRoutes(scope: FastifyInstance): void {
  for (const [file, type] of Object.entries(assets)) scope.get(`/${file}`, sending(file, type));
  for (const path of ["/", "/:tenant", "/:tenant/*"]) scope.get(path, sending("index.html", "text/html"));
}
