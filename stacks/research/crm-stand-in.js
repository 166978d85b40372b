// Stands in for a CRM: it answers lookups that carry the key in CRM_KEY, on PORT (8090 by default).
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const { CRM_KEY, PORT = "8090" } = process.env;

const server = createServer(async (request, response) => {
  const { email } = (await json(request).catch(() => null)) ?? {};
  const known = CRM_KEY !== undefined && request.headers.authorization === `Bearer ${CRM_KEY}`;
  response.writeHead(known ? 200 : 401, { "content-type": "application/json" });
  response.end(JSON.stringify(known ? { email, plan: "enterprise", seats: 240 } : { message: "wrong key" }));
});
server.listen(Number(PORT), "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${server.address().port}`));
