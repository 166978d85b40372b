import { fromJsonSchema, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import * as z from "zod";
import type { Access } from "../../features/capabilities/access-route.js";
import { Masker } from "../../masking/index.js";
import { exactBytes } from "../../sandbox-cli/exact-text.js";
import { version } from "../../system/version.js";
import { WorkLink } from "../capabilities/work-link.js";
import { caller } from "../io/caller.js";
import { note } from "../session.js";
import { reasonInput, waitForApproval, waitInput } from "./approvals.js";
import { callOf, describeTool, inputSchemaOf, toolNames } from "./capability-tools.js";
import { httpRequest, httpRequestInput } from "./http-request.js";
import { toolResult } from "./results.js";

const startMsMax = 30_000;

const instructions =
  "These tools act under one run grant. A capability call, or a request that gets a key, is decided, recorded, and costs one from its budget.";

interface Call {
  readonly input?: object | undefined;
  readonly reason?: string | undefined;
}

/** It opens nothing itself, but may have inherited the work's secrets. */
function maskerFor({ token }: WorkLink, { sandboxes }: Access): Masker {
  const inherited = caller.variables();
  const held = sandboxes.flatMap(({ env }) => env).flatMap((variable) => inherited[variable] ?? []);
  return new Masker([token, ...held].map(exactBytes));
}

function newServer(link: WorkLink, access: Access, masker: Masker): McpServer {
  const server = new McpServer(
    { name: "txco", version },
    { instructions, capabilities: { tools: { listChanged: false } } },
  );
  const tools = toolNames(access.capabilities);
  const call = async (name: string, { input = {}, reason }: Call, signal: AbortSignal): Promise<unknown> =>
    (await link.call(name, input, reason, signal)).output;

  server.registerTool(
    "list_access",
    {
      description: "Lists what this work may do now, its budget of calls and when its grant ends. It costs nothing.",
      inputSchema: z.object({}),
      annotations: { readOnlyHint: true },
    },
    (_, { mcpReq }) =>
      toolResult(masker, mcpReq.signal, async (signal) => {
        const now = await link.access(signal);
        return { ...now, capabilities: now.capabilities.map((each) => ({ ...each, tool: tools.get(each.name) })) };
      }),
  );

  server.registerTool(
    "call_capability",
    {
      description: "Calls a capability by the name that list_access gives, whether or not it has a tool of its own.",
      inputSchema: z.strictObject({
        name: z.string().describe("Such as crm.lookup"),
        input: z.looseObject({}).optional().describe("The capability's input fields"),
        reason: reasonInput,
      }),
    },
    (given, { mcpReq }) => toolResult(masker, mcpReq.signal, (signal) => call(given.name, given, signal)),
  );

  server.registerTool(
    "http_request",
    {
      description:
        "Sends one HTTP request that the network of list_access allows. The origin's key is added on the way. Redirects are not followed.",
      inputSchema: httpRequestInput,
    },
    (request, { mcpReq }) => toolResult(masker, mcpReq.signal, (signal) => httpRequest(link, masker, request, signal)),
  );

  server.registerTool(
    "wait_for_approval",
    {
      description:
        "Waits for people to decide on a call that was held for approval, and says what to do next. It costs nothing.",
      inputSchema: waitInput,
      annotations: { readOnlyHint: true },
    },
    (given, { mcpReq }) => toolResult(masker, mcpReq.signal, (signal) => waitForApproval(link, given, signal)),
  );

  for (const capability of access.capabilities) {
    const tool = tools.get(capability.name);
    if (tool === undefined) continue;
    const inputSchema = fromJsonSchema<Record<string, unknown>>(inputSchemaOf(capability));
    server.registerTool(tool, { description: describeTool(capability), inputSchema }, (input, { mcpReq }) =>
      toolResult(masker, mcpReq.signal, (signal) => call(capability.name, callOf(capability, input), signal)),
    );
  }
  return server;
}

/** Serves this work's run grant on stdio, to clients of either generation of the protocol, until stdin ends. */
export async function serveMcp(): Promise<void> {
  const link = new WorkLink();
  const access = await link.access(AbortSignal.timeout(startMsMax));
  const masker = maskerFor(link, access);
  serveStdio(() => newServer(link, access, masker), {
    onerror: ({ message }) => note(`txco mcp: ${masker.maskText(message)}`),
  });
}
