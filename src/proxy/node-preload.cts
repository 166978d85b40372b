// Loaded into the work's Node processes. Before `--use-env-proxy`, Node's `fetch` and `https` ignore HTTPS_PROXY, so
// this takes their connections to the run's origins through it. It leaves every other connection alone.
import http = require("node:http");
import https = require("node:https");
import net = require("node:net");
import tls = require("node:tls");

type Connected = (error: Error | null, socket?: net.Socket) => void;
type Connect = (options: tls.ConnectionOptions, done: Connected) => net.Socket | undefined;

/** What is used here of the undici inside Node, which has no types. */
interface Dispatcher {
  constructor: new (options: object) => Dispatcher;
  dispatch(request: { origin: unknown }, handler: unknown): boolean;
}

const origins = new Set(process.env.TXCO_ORIGINS?.split(" "));
const proxy = URL.canParse(process.env.HTTPS_PROXY ?? "") ? new URL(process.env.HTTPS_PROXY ?? "") : undefined;

function tunnel(
  { protocol, hostname, port }: URL,
  secure: (socket: net.Socket) => net.Socket | undefined,
  done: Connected,
): void {
  const path = `${hostname}:${port || (protocol === "https:" ? 443 : 80)}`;
  const login = Buffer.from(`${proxy?.username}:${proxy?.password}`).toString("base64");
  const headers = { host: path, "proxy-authorization": `Basic ${login}` };
  http
    .request({ host: proxy?.hostname, port: proxy?.port, method: "CONNECT", path, headers, agent: false })
    .on("error", done)
    .on("connect", ({ statusCode }, socket) => {
      if (statusCode === 200) return done(null, protocol === "https:" ? secure(socket) : socket);
      socket.destroy();
      done(new Error(`txco answered ${statusCode} for ${path}`));
    })
    .end();
}

function routeAgents(protocol: string, prototype: object): void {
  const agent = prototype as { createConnection: Connect };
  const direct = agent.createConnection;
  agent.createConnection = function (options, done) {
    const { host = "", port, path, socket: given } = options;
    const written = `${protocol}//${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
    const url = !path && !given && URL.canParse(written) ? new URL(written) : undefined;
    if (url === undefined || !origins.has(url.origin)) return direct.call(this, options, done);
    tunnel(url, (socket) => direct.call(this, { ...options, socket }, done), done);
    return undefined;
  };
}

function routeDispatcher(direct: Dispatcher): void {
  const connect = ({ protocol, host }: { protocol: string; host: string }, done: Connected): void => {
    const url = new URL(`${protocol}//${host}`);
    const name = url.hostname.replace(/^\[|]$/g, "");
    tunnel(url, (socket) => tls.connect({ socket, host: name, servername: net.isIP(name) ? "" : name }), done);
  };
  const proxied = new direct.constructor({ connect });
  const dispatch = direct.dispatch.bind(direct);
  direct.dispatch = (request, handler) =>
    origins.has(String(request.origin)) ? proxied.dispatch(request, handler) : dispatch(request, handler);
}

/** undici is slow to load, so this waits for the first `fetch`. */
function routeFetch(): void {
  const { fetch } = globalThis;
  let routed = false;
  globalThis.fetch = (...given) => {
    if (!routed) {
      routed = true;
      // Making one of its classes loads undici, which then sets its dispatcher.
      new Headers();
      const dispatcher: Dispatcher = Reflect.get(globalThis, Symbol.for("undici.globalDispatcher.1"));
      if (dispatcher.constructor.name === "Agent") routeDispatcher(dispatcher);
    }
    return fetch(...given);
  };
}

if (proxy !== undefined && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
  routeAgents("http:", http.Agent.prototype);
  routeAgents("https:", https.Agent.prototype);
  if (typeof globalThis.fetch === "function") routeFetch();
}
