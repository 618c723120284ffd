import { expect, onTestFinished } from "vitest";
import { type ModelScript, type ModelServer, type ModelServerOptions, startModelServer } from "../src/index.js";

export const SCHEMA = { type: "object" as const, properties: { sides: { type: "number" } }, required: ["sides"] };
export const PNG = "iVBORw0KGgo=";
export const ROLLS = { toolCalls: [6, 20].map((sides) => ({ name: "roll", args: { sides } })) };
export const words = (count: number) => "word ".repeat(count).trim();

/** A server that closes with the test. */
export async function start(script: ModelScript, options?: ModelServerOptions) {
  const server = await startModelServer(script, options);
  onTestFinished(() => server.close());
  return server;
}

const hi = [{ role: "user", content: "Hi" }];

/** The smallest valid request in each format. */
export const APIS = {
  chat: (model: string) => ({ path: "/chat/completions", body: { model, messages: hi } }),
  responses: (model: string) => ({ path: "/responses", body: { model, input: hi, store: false } }),
  anthropic: (model: string) => ({ path: "/v1/messages", body: { model, max_tokens: 2000, messages: hi } }),
  ollama: (model: string) => ({ path: "/api/chat", body: { model, messages: hi, stream: false } }),
  google: (model: string) => ({
    path: `/v1beta/models/${model}:generateContent`,
    body: { contents: [{ role: "user", parts: [{ text: "Hi" }] }] },
  }),
};
export type Api = keyof typeof APIS;

const HEADERS = { authorization: "Bearer k", "x-goog-api-key": "k", "anthropic-version": "2023-06-01" };

/** Sends the smallest valid request, with `change` laid over its body. */
export function post(server: ModelServer, api: Api, change: object = {}, headers: Record<string, string> = HEADERS) {
  const { path, body } = APIS[api](server.env.MODEL);
  return fetch(server.baseUrl + path, { method: "POST", headers, body: JSON.stringify({ ...body, ...change }) });
}

/** Expects the provider to refuse the changed request for this reason, and to list the refusal. */
export async function expectRefusal(
  options: ModelServerOptions,
  api: Api,
  reason: string,
  change: object,
  status = 400,
) {
  const server = await start([], options);
  const response = await post(server, api, change);
  await response.text();
  expect(server.refusals).toEqual([{ status, message: expect.stringContaining(reason) }]);
  expect(response.status).toBe(status);
}

/** Everything that a stream yields. */
export async function collect<Item>(stream: AsyncIterable<Item>): Promise<Item[]> {
  const items: Item[] = [];
  for await (const item of stream) items.push(item);
  return items;
}
