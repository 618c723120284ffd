import { type AgentCard, BradkError, type Part } from "@bradk/core";
import {
  type AgentConnection,
  type ConnectOptions,
  cardFromWire,
  jsonIn,
  type RemoteAgentSettings,
  type RemoteMessage,
  type RemoteUpdate,
  type RequestOptions,
  resumeValue,
  TEAM_EXTENSION,
  textOf,
} from "@bradk/core/spi";
import { z } from "zod";
import { CALL_TOOL, CARD_TOOL } from "../agent-wire.js";
import { isErrorAnswer, McpClient } from "../sdk/client.js";
import type { Progress } from "../sdk/session.js";
import { callWithProgress } from "./agent-progress.js";
import { partOf, toolResult } from "./content.js";
import { teamCalls } from "./team-agent.js";
import { type ToolListing, toolListing } from "./tools.js";

const parameters = z.object({ properties: z.record(z.string(), z.unknown()) });

/** Our two tools, or else the Python kit's, which are named after the agent. */
function agentTools(tools: ToolListing[]): { cardTool: string; callTool: ToolListing } {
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

async function readCard(client: McpClient, name: string, signal: AbortSignal): Promise<AgentCard> {
  const result = await client.request("tools/call", { name, arguments: {} }, toolResult, { signal, repeatable: true });
  const card = cardFromWire(jsonIn(textOf(result.content.map(partOf)))) ?? cardFromWire(result.structuredContent);
  if (card) return card;
  throw new BradkError("invalid_card", `its ${name} tool did not return a card with a name.`);
}

function asText(part: Part): string {
  if (part.kind === "text") return part.text;
  if (part.kind === "data") return JSON.stringify([...resumeValue(part), part.data][0]);
  if (part.url !== undefined) return part.url;
  throw new BradkError("unsupported", "This agent takes only text over MCP. Send it no file, or call it over A2A.");
}

/** An agent that is not bradk's. Its result has no state, so whatever it says is an answer unless marked an error. */
function plainCalls(client: McpClient, tool: ToolListing): Pick<AgentConnection, "send"> {
  const takes = parameters.safeParse(tool.inputSchema).data?.properties ?? {};
  const toUpdate = (progress: Progress): RemoteUpdate => ({ state: "working", text: progress.message });
  async function* send(message: RemoteMessage, options: RequestOptions): AsyncGenerator<RemoteUpdate> {
    const { parts, contextId, messageId } = message;
    const ids = Object.entries({ context_id: contextId, message_id: messageId }).filter(([name]) => name in takes);
    try {
      const args = { query: parts.map(asText).join("\n"), ...Object.fromEntries(ids) };
      const result = yield* callWithProgress(client, { name: tool.name, arguments: args }, options, toUpdate);
      const said = result.content.map(partOf);
      const files = said.filter((part) => part.kind !== "text");
      const text = textOf(said) || (result.structuredContent == null ? "" : JSON.stringify(result.structuredContent));
      const state = result.isError ? "failed" : "completed";
      yield { state, contextId, text, ...(files.length > 0 && { parts: files }) };
    } catch (error) {
      // Only a lost connection is thrown. A message that the agent cannot take, or its own error, fails the task.
      if (!BradkError.is(error) || !(error.code === "unsupported" || isErrorAnswer(error))) throw error;
      yield { state: "failed", contextId, text: error.message };
    }
  }
  return { send };
}

/** Connects to one entry of `remote-agents` that speaks MCP, in one attempt. */
export async function connectAgent(
  entry: RemoteAgentSettings,
  { signal, logger, directory }: ConnectOptions,
): Promise<AgentConnection> {
  const url = new URL(entry.url);
  // Both kits serve /mcp, so an address with no path means that one.
  if (url.pathname === "/") url.pathname = "/mcp";
  const client = await McpClient.open({ entry: { ...entry, url: url.href }, logger, directory }, signal);
  try {
    const { cardTool, callTool } = agentTools(await client.list("tools", toolListing, { signal }));
    const card = await readCard(client, cardTool, signal);
    // The tools' names prove nothing: a Python agent named "Agent" has the same ones.
    const isTeam = client.capabilities.experimental?.[TEAM_EXTENSION] !== undefined;
    const calls = isTeam ? teamCalls(client, card.name, entry.timeout * 1000) : plainCalls(client, callTool);
    const refreshCard = async (signal: AbortSignal) => {
      connection.card = await readCard(client, cardTool, signal);
    };
    const ping = (signal: AbortSignal) => client.ping(signal);
    const connection = { name: card.name, card, ...calls, refreshCard, ping, close: () => client.close() };
    return connection;
  } catch (error) {
    await client.close();
    throw error;
  }
}
