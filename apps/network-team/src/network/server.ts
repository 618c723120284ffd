import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { Environment } from "@bradk/core";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { z } from "zod";
import { wholeNumber } from "../whole-number.js";
import { Cells, Change } from "./cells.js";
import { ChangeLog } from "./change-log.js";

const json = (value: unknown) => ({ content: [{ type: "text" as const, text: JSON.stringify(value) }] });
const which = z.object({ cell: z.string().describe('Such as cell-2, or "all"') });

function mcpServer(cells: Cells, log: ChangeLog): McpServer {
  const server = new McpServer({ name: "Radio Network", version: "1.0.0" });
  server.registerTool(
    "read_kpis",
    { description: "Reads a cell's KPIs and settings.", inputSchema: which, annotations: { readOnlyHint: true } },
    ({ cell }) => json(cell === "all" ? cells.readAll() : [cells.read(cell)]),
  );
  server.registerTool(
    "apply_change",
    { description: "Changes one setting of a cell, and returns its KPIs before and after.", inputSchema: Change },
    (change, { _meta }) => {
      const applied = log.apply(change, _meta);
      return { ...json(applied), structuredContent: applied };
    },
  );
  return server;
}

async function handle(cells: Cells, log: ChangeLog, request: IncomingMessage, response: ServerResponse) {
  const { method, url, headers } = request;
  // A web page must not be able to retune the network.
  if (headers.origin || !/^(localhost|127\.0\.0\.1):\d+$/.test(headers.host ?? ""))
    return response.writeHead(403).end();
  const send = (list: object[]) => response.setHeader("content-type", "application/json").end(JSON.stringify(list));
  if (url === "/changes") return send(log.entries.map((entry) => Change.parse(entry)));
  if (url === "/audit") return send(log.entries);
  if (url !== "/mcp" || method !== "POST") return response.writeHead(url === "/mcp" ? 405 : 404).end();
  const server = mcpServer(cells, log);
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  response.on("close", () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response);
}

/** Serves `CELLS` simulated cells on loopback: MCP at `/mcp`, and the change log as JSON at `/changes` and `/audit`. */
export async function serveNetwork(env: Environment) {
  const cells = new Cells(wholeNumber("CELLS", env.CELLS || "5", 1, 10_000));
  const log = new ChangeLog(cells);
  const server = createServer((request, response) =>
    handle(cells, log, request, response).catch(() => response.destroy()),
  );
  const wanted = wholeNumber("PORT", env.PORT || "9903", 0, 65_535);
  await once(server.listen(wanted, "127.0.0.1"), "listening").catch((error) => {
    throw error.code === "EADDRINUSE" ? new Error(`Port ${wanted} is in use. Free it, or set PORT to another.`) : error;
  });
  const { port } = server.address() as AddressInfo; // a TCP server that is listening has one
  const close = async () => {
    server.close().closeAllConnections();
    await once(server, "close");
  };
  return { url: `http://127.0.0.1:${port}/mcp`, close };
}
