import { currentRun } from "@bradk/core";
import {
  type ConnectOptions,
  lenient,
  type McpConnection,
  type McpServerSettings,
  type McpToolOffer,
  messageOf,
  unlessAborted,
} from "@bradk/core/spi";
import { AIMessage, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { z } from "zod";
import { McpClient } from "../sdk/client.js";
import { contentBlock, describe, resourceContent, resourcePart } from "./content.js";
import { QuestionRouter } from "./question-router.js";
import { offerOf, onBehalfOfRun, toolListing } from "./tools.js";

/** Not every server announces its changes, so a list is trusted only this long. */
const LIST_TTL_MS = 60_000;
/** How long a run waits for a new list when there is an older one. */
const REFRESH_WAIT_MS = 3000;

const named = z.object({ name: z.string(), description: lenient(z.string()) });
const prompt = named.extend({ arguments: lenient(z.array(named.extend({ required: lenient(z.boolean()) }))) });
const resource = named.extend({ uri: z.string(), mimeType: lenient(z.string()) });
const promptMessage = z.object({ role: z.string(), content: contentBlock });
const promptResult = z.object({ messages: z.array(promptMessage) });
const readResult = z.object({ contents: z.array(resourceContent) });

function toMessage({ role, content }: z.output<typeof promptMessage>): BaseMessage {
  if (role === "assistant") return new AIMessage(describe(content));
  if (content.type !== "image") return new HumanMessage(describe(content));
  return new HumanMessage({
    contentBlocks: [{ type: "image", data: content.data, mimeType: content.mimeType ?? "image/png" }],
  });
}

/** Connects to one entry of `mcp-servers`, in one attempt. */
export async function connectServer(
  entry: McpServerSettings,
  { signal, logger, directory }: ConnectOptions,
): Promise<McpConnection> {
  let tools: McpToolOffer[] = [];
  let changes = 0;
  let listed = { at: 0, changes: -1 };
  let listing: { done: Promise<void>; wait: AbortSignal } | undefined;
  const router = new QuestionRouter(entry.timeout * 1000);
  const listeners = { onChange: () => changes++, onElicit: router.onStray };
  const client = await McpClient.open({ entry, logger, directory, ...listeners }, signal);

  async function refresh(signal?: AbortSignal) {
    const asked = { at: Date.now(), changes };
    const items = await client.list("tools", toolListing, { signal, retryForMs: 0 });
    // A tool that can run only as an MCP task would fail every call.
    const callable = items.filter((item) => item.execution?.taskSupport !== "required");
    tools = [...new Map(callable.map((item) => [item.name, offerOf({ client, entry, router }, item)])).values()];
    listed = asked;
  }

  async function listTools() {
    if (listed.changes === changes && Date.now() - listed.at < LIST_TTL_MS) return tools;
    listing ??= {
      done: refresh().finally(() => {
        listing = undefined;
      }),
      wait: AbortSignal.timeout(REFRESH_WAIT_MS),
    };
    const { done, wait } = listing;
    await unlessAborted(done, wait).catch((error) => {
      // A required server keeps its tools while it is down: a call then fails, which the model can handle.
      if (!entry.required && !wait.aborted) throw error;
      logger.warn({ dependency: entry.name }, `The last known tools of "${client.name}" are used: ${messageOf(error)}`);
    });
    return tools;
  }

  /** Its questions reach nobody, but must not be taken for those of a tool's call. */
  async function read<Result extends z.ZodType>(method: string, params: Record<string, unknown>, result: Result) {
    const options = { ...onBehalfOfRun(entry), repeatable: true };
    const call = { tool: method, taskId: currentRun()?.taskId, answers: [], signal: options.signal };
    const outcome = await router.send(call, (onElicit) =>
      client.request(method, params, result, { ...options, onElicit }),
    );
    if ("error" in outcome) throw outcome.error;
    return outcome.result;
  }

  await refresh(signal).catch(async (error) => {
    await client.close();
    throw error;
  });
  return {
    name: client.name,
    get instructions() {
      return client.instructions;
    },
    listTools,
    listPrompts: async () => client.list("prompts", prompt, onBehalfOfRun(entry)),
    listResources: async () => client.list("resources", resource, onBehalfOfRun(entry)),
    getPrompt: async (name, args = {}) =>
      (await read("prompts/get", { name, arguments: args }, promptResult)).messages.map(toMessage),
    readResource: async (uri) => (await read("resources/read", { uri }, readResult)).contents.map(resourcePart),
    ping: (signal) => client.ping(signal),
    close: () => client.close(),
  };
}
