import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { listenOnLoopback, plainHeaders } from "../wire/http.js";

/** One call of a mock tool. */
export interface MockMcpCall {
  name: string;
  args: Record<string, unknown>;
  /** Lower-case HTTP headers. */
  headers: Record<string, string>;
  /** The request's `_meta`. */
  meta: Record<string, unknown>;
  /** Aborts when the client cancels the call, or the server closes. */
  signal: AbortSignal;
  /** Sends a progress notification, if the client asked for them. */
  progress(message: string): Promise<void>;
  /** Asks the user, with the params of `elicitation/create`. It rejects if the client answers with an error. */
  elicit(params: Record<string, unknown>): Promise<{ action: string; content?: Record<string, unknown> }>;
}

/** A tool of the mock server. Its arguments are not validated. */
export interface MockMcpTool {
  description?: string;
  /** Default: any object. */
  inputSchema?: object;
  /** What it promises of its `structuredContent`. The mock does not check that. */
  outputSchema?: object;
  /** Its hints, such as `{ destructiveHint: true }`. */
  annotations?: object;
  /** A string is one text block, and an object is the whole MCP result. A throw is a JSON-RPC error. */
  run(args: Record<string, unknown>, call: MockMcpCall): string | object | Promise<string | object>;
}

/** Tools by name. A function is a tool's `run`. */
export type MockMcpTools = Record<string, MockMcpTool | MockMcpTool["run"]>;

/** Options of {@link startMockMcpServer}. */
export interface MockMcpServerOptions {
  /** The official name. Default: "Mock MCP". */
  name?: string;
  /** What it tells a model about using it. */
  instructions?: string;
  /** Default: "http", which is Streamable HTTP with sessions. "sse" is the older transport. */
  transport?: "http" | "sse";
  /** Tools in a page of `tools/list`. Default: all. */
  pageSize?: number;
  /** Default: any free port. */
  port?: number;
}

/** A running mock MCP server. */
export interface MockMcpServer extends AsyncDisposable {
  /** The address for an `mcp-servers` entry, path included. */
  readonly url: string;
  /** Every tool call so far. */
  readonly calls: readonly MockMcpCall[];
  /** How many pages of the tool list were asked for. */
  readonly listings: number;
  /** Replaces the tools, and tells the clients. */
  setTools(tools: MockMcpTools): Promise<void>;
  /** Stops listening, drops open connections and forgets its sessions. */
  close(): Promise<void>;
  /** Closes, then listens again on the same port. */
  restart(): Promise<void>;
}

function loadSdk() {
  return Promise.all([
    import("@modelcontextprotocol/sdk/server/index.js"),
    import("@modelcontextprotocol/sdk/server/streamableHttp.js"),
    import("@modelcontextprotocol/sdk/server/sse.js"),
    import("@modelcontextprotocol/sdk/types.js"),
  ]).catch((cause) => {
    throw new Error("The mock MCP server needs the MCP SDK. Run: npm install -D @modelcontextprotocol/sdk", { cause });
  });
}

function byName(tools: MockMcpTools): Map<string, MockMcpTool> {
  return new Map(Object.entries(tools).map(([name, tool]) => [name, "run" in tool ? tool : { run: tool }]));
}

/**
 * Serves tools over MCP on loopback, and records their calls. It needs `@modelcontextprotocol/sdk`.
 *
 * @example
 * const net = await startMockMcpServer({ read_kpi: ({ cell }) => `${cell}: 42 Mbit/s` });
 */
export async function startMockMcpServer(
  initial: MockMcpTools,
  options: MockMcpServerOptions = {},
): Promise<MockMcpServer> {
  const [{ Server }, { StreamableHTTPServerTransport }, { SSEServerTransport }, types] = await loadSdk();
  const { name = "Mock MCP", instructions, pageSize = Number.POSITIVE_INFINITY } = options;
  let tools = byName(initial);
  let listings = 0;
  const calls: MockMcpCall[] = [];
  const servers = new Set<InstanceType<typeof Server>>();
  const sessions = new Map<unknown, (request: IncomingMessage, response: ServerResponse) => Promise<void>>();

  function newServer() {
    const server = new Server(
      { name, version: "1.0.0" },
      { capabilities: { tools: { listChanged: true } }, instructions },
    );
    server.setRequestHandler(types.ListToolsRequestSchema, ({ params }) => {
      listings++;
      const start = Number(params?.cursor ?? 0);
      const page = [...tools].slice(start, start + pageSize);
      return {
        tools: page.map(([name, { description, annotations, outputSchema, inputSchema = { type: "object" } }]) => ({
          name,
          description,
          annotations,
          inputSchema,
          outputSchema,
        })),
        nextCursor: start + pageSize < tools.size ? String(start + pageSize) : undefined,
      };
    });
    // Not `setRequestHandler`, which would refuse the malformed results that a test may want.
    server.fallbackRequestHandler = async (request, { signal, requestInfo, sendNotification, sendRequest }) => {
      if (request.method !== "tools/call") throw new types.McpError(types.ErrorCode.MethodNotFound, "Method not found");
      const { name, arguments: args = {}, _meta: meta = {} } = types.CallToolRequestSchema.parse(request).params;
      const tool = tools.get(name);
      if (!tool) throw new types.McpError(types.ErrorCode.InvalidParams, `Unknown tool: ${name}`);
      const { progressToken } = meta;
      let steps = 0;
      const progress = async (message: string) => {
        if (progressToken === undefined) return;
        await sendNotification({
          method: "notifications/progress",
          params: { progressToken, progress: ++steps, message },
        });
      };
      const elicit: MockMcpCall["elicit"] = async (params) => {
        if (!server.getClientCapabilities()?.elicitation) throw new Error("The client does not support elicitation.");
        return sendRequest({ method: "elicitation/create", params }, types.ElicitResultSchema);
      };
      const call = { name, args, headers: plainHeaders(requestInfo?.headers), meta, signal, progress, elicit };
      calls.push(call);
      const result = await tool.run(args, call);
      return typeof result === "string" ? { content: [{ type: "text", text: result }] } : { ...result };
    };
    servers.add(server);
    server.onclose = () => servers.delete(server);
    return server;
  }

  async function serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const id = request.headers["mcp-session-id"] ?? new URL(request.url ?? "", url).searchParams.get("sessionId");
    if (id) return sessions.get(id)?.(request, response) ?? response.writeHead(404).end();
    if (options.transport === "sse") {
      if (request.method !== "GET") return response.writeHead(405).end();
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, (...exchange) => transport.handlePostMessage(...exchange));
      return newServer().connect(transport);
    }
    const session = randomUUID();
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: () => session });
    sessions.set(session, (...exchange) => transport.handleRequest(...exchange));
    await newServer().connect(transport);
    return transport.handleRequest(request, response);
  }

  const http = await listenOnLoopback(serve, options.port);
  const url = `${http.url}/mcp`;
  const close = async () => {
    sessions.clear();
    await Promise.all([http.close(), ...[...servers].map((server) => server.close())]);
  };
  return {
    url,
    calls,
    get listings() {
      return listings;
    },
    async setTools(next) {
      tools = byName(next);
      await Promise.allSettled([...servers].map((server) => server.sendToolListChanged()));
    },
    close,
    async restart() {
      await close();
      await http.listen();
    },
    [Symbol.asyncDispose]: close,
  };
}
