// The servers that @bradk/testing has no double for.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer, type Server, Socket } from "node:net";
import { pipeline } from "node:stream";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import pg from "pg";
import { onTestFinished } from "vitest";
import { z } from "zod";

/** Taken before any test redirects ports, since the test database is not one of a test's own servers. */
const { connect: connectAnywhere } = Socket.prototype;

async function listen(server: Server): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Starts an MCP server with a tool, a prompt and a resource, and returns its URL. */
export async function startNetworkMcpServer(): Promise<string> {
  const http = createHttpServer(async (request, response) => {
    const server = new McpServer({ name: "Network", version: "1.0.0" });
    server.registerTool("read_kpis", { description: "Reads a cell's counters." }, () => ({ content: [] }));
    server.registerPrompt("diagnose", { argsSchema: { cell: z.string() } }, ({ cell }) => ({
      messages: [{ role: "user", content: { type: "text", text: `Diagnose ${cell}.` } }],
    }));
    server.registerResource("cell", "net://cells/A1", {}, ({ href }) => ({
      contents: [{ uri: href, text: "Tilt: 4" }],
    }));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
  return `${await listen(http)}/mcp`;
}

/** The settings in the first message of a Postgres connection, which follow its length and the protocol's version. */
function startupSettings(message: Buffer): Record<string, string> {
  const pairs = message.toString("utf8", 8).matchAll(/([^\0]+)\0([^\0]*)\0/g);
  return Object.fromEntries([...pairs].map(([, name, value]) => [name, value]));
}

function withDatabase(message: Buffer, database: string): Buffer {
  const pairs = Object.entries({ ...startupSettings(message), database }).flat();
  const changed = Buffer.concat([message.subarray(0, 8), Buffer.from(`${pairs.join("\0")}\0\0`)]);
  changed.writeInt32BE(changed.length);
  return changed;
}

/** Starts a server that notes the database that each Postgres client asks for, and hangs up. */
export async function startPostgresThatHangsUp() {
  const databases: string[] = [];
  const server = createServer((socket) =>
    socket.once("data", (message) => {
      databases.push(startupSettings(message).database);
      socket.end();
    }),
  );
  return { url: await listen(server), databases };
}

/**
 * Makes a throwaway database on the server at `serverUrl`, and starts a relay that takes each client there, whatever
 * database it asks for. `env` has the login.
 */
export async function startPostgresRelay(serverUrl: string) {
  const database = `bradk_released_${randomUUID().replaceAll("-", "")}`;
  const directSocket = () => Object.assign(new Socket(), { connect: connectAnywhere });
  const admin = new pg.Client({ connectionString: serverUrl, stream: directSocket });
  await admin.connect();
  onTestFinished(() => admin.end());
  await admin.query(`CREATE DATABASE ${database}`);
  onTestFinished(async () => void (await admin.query(`DROP DATABASE ${database} WITH (FORCE)`)));

  const relay = createServer((client) =>
    client.once("data", (message) => {
      const server = directSocket().connect(admin.port, admin.host);
      server.write(withDatabase(message, database));
      pipeline(client, server, client, () => {});
    }),
  );
  return { url: await listen(relay), env: { PGUSER: admin.user, PGPASSWORD: admin.password ?? "" } };
}
