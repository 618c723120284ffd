import {
  type ConnectOptions,
  type McpConnection,
  type McpServerSettings,
  messageOf,
  unlessAborted,
} from "@bradk/core/spi";
import { AIMessage, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import { z } from "zod";
import { contentBlock, describe, resourceContent, resourcePart } from "./content.js";
import { Link, traceOf } from "./link.js";
import { offerOf, onBehalfOfRun, toolListing } from "./tools.js";

/** Not every server announces its changes, so a list is trusted only this long. */
const LIST_LIFE_MS = 60_000;
/** How long a run waits for a new list when there is an older one. */
const REFRESH_WAIT_MS = 3000;

const optional = <Schema extends z.ZodType>(schema: Schema) => schema.optional().catch(undefined);
const named = z.object({ name: z.string(), description: optional(z.string()) });
const prompt = named.extend({ arguments: optional(z.array(named.extend({ required: optional(z.boolean()) }))) });
const resource = named.extend({ uri: z.string(), mimeType: optional(z.string()) });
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
  let tools: ReturnType<typeof offerOf>[] | undefined;
  let changes = 0;
  let listed = { at: 0, changes: -1 };
  let listing: { done: Promise<void>; wait: AbortSignal } | undefined;
  const link = await Link.open({ entry, logger, directory, onChange: () => changes++ }, signal);

  async function refresh(signal?: AbortSignal) {
    const asked = { at: Date.now(), changes };
    const items = await link.list("tools", toolListing, { signal, patienceMs: 0 });
    // A tool that can run only as an MCP task would fail every call.
    const callable = items.filter((item) => item.execution?.taskSupport !== "required");
    tools = [...new Map(callable.map((item) => [item.name, offerOf(link, entry, item)])).values()];
    listed = asked;
  }

  async function listTools() {
    if (tools && listed.changes === changes && Date.now() - listed.at < LIST_LIFE_MS) return tools;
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
      logger.warn({ dependency: entry.name }, `The last known tools of "${link.name}" are used: ${messageOf(error)}`);
    });
    return tools ?? [];
  }

  function read(method: string, params: object) {
    const options = onBehalfOfRun(entry);
    return link.request(method, { ...params, _meta: traceOf(options.headers) }, { ...options, repeatable: true });
  }

  await refresh(signal).catch(async (error) => {
    await link.close();
    throw error;
  });
  return {
    name: link.name,
    listTools,
    listPrompts: async () => link.list("prompts", prompt, onBehalfOfRun(entry)),
    listResources: async () => link.list("resources", resource, onBehalfOfRun(entry)),
    getPrompt: async (name, args = {}) =>
      link.parse(promptResult, await read("prompts/get", { name, arguments: args })).messages.map(toMessage),
    readResource: async (uri) =>
      link.parse(readResult, await read("resources/read", { uri })).contents.map(resourcePart),
    close: () => link.close(),
  };
}
