import { type AgentCard, BradkError, type Part } from "@bradk/core";
import {
  type AgentConnection,
  type ConnectOptions,
  cardFromWire,
  type RemoteAgentSettings,
  type RemoteMessage,
  type RemoteUpdate,
  type RequestOptions,
  resumeValue,
  TEAM_EXTENSION,
  textOf,
} from "@bradk/core/spi";
import { McpError } from "@modelcontextprotocol/sdk/types.js";
import { z } from "zod";
import { CALL_TOOL, CARD_TOOL } from "../agent-wire.js";
import { callWithProgress } from "./agent-progress.js";
import { partOf, toolResult } from "./content.js";
import { Link, traceOf } from "./link.js";
import { teamCalls } from "./team-agent.js";
import { toolListing } from "./tools.js";

type Listing = z.output<typeof toolListing>;

const parameters = z.object({ properties: z.record(z.string(), z.unknown()) });

/** Our two tools, or else the Python kit's, which are named after the agent. */
function agentTools(tools: Listing[]): { cardTool: string; callTool: Listing } {
  const cardTools = tools.map(({ name }) => name).filter((name) => /^get_.+_card$/.test(name));
  for (const cardTool of cardTools.includes(CARD_TOOL) ? [CARD_TOOL, ...cardTools] : cardTools) {
    const callTool = tools.find(({ name }) => name === `call_${cardTool.slice("get_".length, -"_card".length)}`);
    if (callTool) return { cardTool, callTool };
  }
  throw new BradkError(
    "invalid_card",
    `it has no ${CARD_TOOL} and ${CALL_TOOL} tools, so it is not an agent. List it under mcp-servers.`,
  );
}

async function readCard(link: Link, name: string, signal: AbortSignal): Promise<AgentCard> {
  const result = link.parse(
    toolResult,
    await link.request("tools/call", { name, arguments: {} }, { signal, repeatable: true }),
  );
  const card = cardFromWire(jsonIn(textOf(result.content.map(partOf)))) ?? cardFromWire(result.structuredContent);
  if (card) return card;
  throw new BradkError("invalid_card", `its ${name} tool did not return a card with a name.`);
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

function asText(part: Part): string {
  if (part.kind === "text") return part.text;
  if (part.kind === "data") return JSON.stringify([...resumeValue(part), part.data][0]);
  if (part.url !== undefined) return part.url;
  throw new BradkError("unsupported", "This agent takes only text over MCP. Send it no file, or call it over A2A.");
}

/** An agent that is not bradk's. Its result has no state, so whatever it says is an answer unless marked an error. */
function plainCalls(link: Link, tool: Listing): Pick<AgentConnection, "send"> {
  const takes = parameters.safeParse(tool.inputSchema).data?.properties ?? {};
  async function* call(
    { parts, contextId, messageId }: RemoteMessage,
    options: RequestOptions,
  ): AsyncGenerator<RemoteUpdate> {
    const ids = Object.entries({ context_id: contextId, message_id: messageId }).filter(([name]) => name in takes);
    const args = { query: parts.map(asText).join("\n"), ...Object.fromEntries(ids) };
    const params = { name: tool.name, arguments: args, _meta: traceOf(options.headers) };
    const result = yield* callWithProgress(link, params, options, ({ message }) => ({
      state: "working",
      text: message,
    }));
    const said = result.content.map(partOf);
    const files = said.filter((part) => part.kind !== "text");
    const state = result.isError ? "failed" : "completed";
    const text = textOf(said) || (result.structuredContent == null ? "" : JSON.stringify(result.structuredContent));
    yield { state, contextId, text, ...(files.length > 0 && { parts: files }) };
  }
  return {
    async *send(message, options) {
      try {
        yield* call(message, options);
      } catch (error) {
        // Only lost contact is thrown. A message that the agent cannot take, or its own error, fails the task.
        if (!BradkError.is(error) || !(error.code === "unsupported" || error.cause instanceof McpError)) throw error;
        yield { state: "failed", contextId: message.contextId, text: error.message };
      }
    },
  };
}

/** Connects to one entry of `remote-agents` that speaks MCP, in one attempt. */
export async function connectAgent(
  entry: RemoteAgentSettings,
  { signal, logger, directory }: ConnectOptions,
): Promise<AgentConnection> {
  const url = new URL(entry.url);
  // Both kits serve /mcp, so an address with no path means that one.
  if (url.pathname === "/") url.pathname = "/mcp";
  const link = await Link.open({ entry: { ...entry, url: url.href }, logger, directory }, signal);
  try {
    const { cardTool, callTool } = agentTools(await link.list("tools", toolListing, { signal }));
    const card = await readCard(link, cardTool, signal);
    // The tools' names prove nothing: a Python agent named "Agent" has the same ones.
    const isTeam = link.capabilities.experimental?.[TEAM_EXTENSION] !== undefined;
    const calls = isTeam ? teamCalls(link, card.name, entry.timeout * 1000) : plainCalls(link, callTool);
    return { name: card.name, card, ...calls, close: () => link.close() };
  } catch (error) {
    await link.close();
    throw error;
  }
}
