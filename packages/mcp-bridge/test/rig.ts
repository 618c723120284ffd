import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname } from "node:path";
import { AgentConfig, compileGraph, type Logger } from "@bradk/core";
import { type MockMcpServerOptions, type MockMcpTools, startMockMcpServer } from "@bradk/testing";
import { AIMessage, type BaseMessage } from "@langchain/core/messages";
import { MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import { expect, onTestFinished } from "vitest";
import { mcpConnector } from "../src/index.js";

export const here = import.meta.dirname;
export const hang = () => new Promise<string>(() => {});

export function configOf(settings: object) {
  const logs: string[] = [];
  const log = (_fields: object, message: string) => void logs.push(message);
  const logger: Logger = { debug() {}, info: log, warn: log, error: log, child: () => logger };
  const config = AgentConfig.from(settings, { connectors: [mcpConnector], logger, directory: dirname(here), env: {} });
  onTestFinished(() => config.close());
  const names = async () => (await config.listTools()).map((tool) => tool.name);
  const tool = async (name: string) =>
    (await config.listTools()).find((tool) => tool.name === name) ?? expect.unreachable(name);
  const call = async (name: string, args = {}) => (await tool(name)).invoke(args);
  return { config, logs, names, tool, call };
}

export async function serve(tools: MockMcpTools, options?: MockMcpServerOptions) {
  const mock = await startMockMcpServer(tools, options);
  onTestFinished(mock.close);
  return mock;
}

export async function rig(tools: MockMcpTools, entry = {}, options?: MockMcpServerOptions) {
  const mock = await serve(tools, options);
  return { mock, ...configOf({ mcpServers: [{ name: "net", url: mock.url, ...entry }] }) };
}

export async function listen(listener: RequestListener) {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

export function runnerOf(config: AgentConfig, work: (query: string) => Promise<string>) {
  const node = async ({ messages }: { messages: BaseMessage[] }) => ({
    messages: [new AIMessage(await work(messages.at(-1)?.text ?? ""))],
  });
  return compileGraph(new StateGraph(MessagesAnnotation).addNode("work", node).addEdge(START, "work").compile(), {
    config,
  });
}
