import { getHeapStatistics } from "node:v8";
import { z } from "zod";
import { auth, httpUrl, plainName } from "./auth-settings.js";
import { oauth, tls, UNUSED_TLS, usesItsTls } from "./connection-settings.js";
import { problemWithTimes } from "./cron.js";

/** Environment variables by name. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** A `parts`th of the most that this process's heap can hold, in bytes. */
export const shareOfHeap = (parts: number): number => Math.floor(getHeapStatistics().heap_size_limit / parts);

const text = z.string().min(1);
const seconds = z.number().positive().max(315_360_000);
const count = z.int().positive();
const port = z.int().min(0).max(65535);
const headers = z
  .record(
    z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "is not a header name"),
    z.string().regex(/^[\t\x20-\x7e\x80-\xff]*$/, "holds a line break or a character that a header cannot carry"),
  )
  .default({});

const dependency = {
  name: text,
  required: z.boolean().default(true),
  timeout: seconds.default(60),
  headers,
  forwardCredential: z.boolean().default(false),
  tls: tls.optional(),
};

const remoteAgent = z
  .object({ ...dependency, url: httpUrl, protocol: z.enum(["a2a", "mcp"]).default("a2a") })
  .refine(usesItsTls, UNUSED_TLS);

/** What `tools` narrows a server to. Written with no value, it must not come to mean every tool. */
export const offeredTools = z.array(text);

/** Who approves. Written with no value, it must not come to mean the requester. */
export const role = plainName.optional();

/** An entry of `mcp-servers`. */
export const mcpServer = z
  .strictObject({
    ...dependency,
    url: httpUrl.optional(),
    command: text.optional(),
    args: z.array(z.string()).default([]),
    env: z.record(z.string(), z.string()).default({}),
    cwd: text.optional(),
    oauth: oauth.optional(),
    type: z.enum(["http", "streamable-http", "sse", "stdio"]).optional(),
    disabled: z.boolean().default(false),
    tools: offeredTools.optional(),
    noApproval: z.array(text).default([]),
    approval: z.strictObject({ by: role, editable: z.boolean().default(false) }).optional(),
    requireApproval: z
      .union([z.boolean(), z.array(text)], { error: "must be true, false or a list of tool names" })
      .default(false),
  })
  .refine((server) => server.url || server.command, { path: ["url"], error: "is missing. Give a url or a command" })
  .refine((server) => !(server.url && server.command), { path: ["command"], error: "cannot go with a url. Keep one" })
  .refine(usesItsTls, UNUSED_TLS)
  .refine((server) => !server.oauth || server.url, {
    path: ["oauth"],
    error: "needs a url. Give a command its keys in env",
  })
  .refine((server) => !server.oauth || !Object.keys(server.headers).some((name) => /^authorization$/i.test(name)), {
    path: ["oauth"],
    error: "cannot go with an authorization header. Keep one",
  });

const uniquelyNamed = <Entry extends z.ZodType<{ name: string }>>(entry: Entry) =>
  z
    .array(entry)
    .superRefine((entries, context) => {
      const index = entries.findIndex(({ name }, at) => entries.slice(0, at).some((other) => other.name === name));
      if (index >= 0) context.addIssue({ code: "custom", path: [index, "name"], message: "is used twice. Rename one" });
    })
    .default([]);

const perCaller = z.object({
  maxRunningTasks: count.optional(),
  maxWaitingTasks: count.optional(),
  maxTokens: count.optional(),
  maxCost: z.number().positive().optional(),
  period: seconds.default(86_400),
  maxBytesInFlight: count.optional(),
});

const schedule = z
  .object({ name: plainName.max(200), cron: text, timezone: text.default("UTC"), message: text })
  .superRefine((times, context) => {
    const problem = problemWithTimes(times);
    if (problem) context.addIssue({ code: "custom", ...problem });
  });

const limits = z.object({
  maxTokens: count.optional(),
  maxCost: z.number().positive().optional(),
  maxToolCalls: z.int().min(0).optional(),
  taskTimeout: seconds.default(900),
  maxDepth: z.int().min(0).default(8),
  maxSteps: count.default(100),
  maxAttempts: count.default(5),
  questionTimeout: seconds.default(86_400),
  maxToolResultChars: count.default(100_000),
  maxBodyBytes: count.default(10 * 1024 * 1024),
  maxNesting: count.default(64),
  maxParts: count.default(256),
  maxRunningTasks: count.default(2500),
  maxQueuedTasks: z.int().min(0).default(10_000),
  maxWaitingTasks: count.default(10_000),
  maxSleepingTasks: count.default(100_000),
  maxPendingEvents: count.default(100),
  perCaller: perCaller.prefault({}),
  requestsPerMinute: count.default(60_000),
  maxStreamBufferBytes: count.default(4 * 1024 * 1024),
  maxBytesInFlight: count.default(() => shareOfHeap(12)),
  keepAlive: seconds.default(15),
  startupTimeout: seconds.default(15),
  shutdownTimeout: z.number().min(0).max(86_400).default(25),
});

const persistence = z
  .object({
    type: z.enum(["memory", "sqlite", "postgres"]).optional(),
    url: text.optional(),
    schema: text.optional(),
    taskRetention: seconds.default(7 * 86_400),
    conversationRetention: seconds.default(30 * 86_400),
    memoryRetention: seconds.optional(),
    maxTasks: count.default(5000),
    maxConversations: count.default(5000),
    maxBytes: count.optional(),
  })
  .refine(({ type, url }) => type !== "postgres" || url, {
    path: ["url"],
    error: "is missing. Give the database's URL",
  })
  .refine(({ type, url }) => type === "sqlite" || type === "postgres" || !url, {
    path: ["type"],
    error: "must be sqlite or postgres to use a url",
  });

/** From the level that hides least to the one that hides most. */
export const PRIVACY_LEVELS = ["none", "content", "names", "full"] as const;

const telemetryKeys = z.object({
  serviceName: text.optional(),
  endpoint: httpUrl.optional(),
  protocol: z.enum(["http/protobuf", "http/json"]).optional(),
  headers,
  captureContent: z.boolean().optional(),
  // The rest are the Python kit's keys. It also takes a privacy level by its number.
  projectName: text.optional(),
  privacy: z.coerce
    .string()
    .transform((level) => (/^\d$/.test(level) ? (PRIVACY_LEVELS[Number(level)] ?? level) : level.trim().toLowerCase()))
    .pipe(z.enum(PRIVACY_LEVELS))
    .optional(),
  output: z
    .array(
      z.object({
        type: z.enum(["remote", "local", "console"]),
        endpoint: httpUrl.optional(),
        filePath: text.optional(),
      }),
    )
    .optional(),
  // Its earlier templates wrote these in place of `output`.
  enabled: z.boolean().optional(),
  exporter: z.enum(["otlp", "console", "file"]).optional(),
  filePath: text.optional(),
});

const telemetry = telemetryKeys.overwrite((keys) => {
  const { enabled, exporter = enabled && !keys.output ? "otlp" : undefined, filePath, output = [] } = keys;
  if (enabled === false) return { ...keys, endpoint: undefined, output: [] };
  if (!exporter) return keys;
  const type = ({ otlp: "remote", console: "console", file: "local" } as const)[exporter];
  return { ...keys, endpoint: type === "remote" ? keys.endpoint : undefined, output: [...output, { type, filePath }] };
});

const model = z
  .object({
    provider: text,
    name: text,
    baseUrl: text,
    apiKey: text,
    api: z.enum(["responses", "chat-completions"]),
    temperature: z.number().min(0),
    maxOutputTokens: count,
    contextWindow: count,
    reasoningEffort: text,
    serviceTier: text,
    options: z.record(z.string(), z.unknown()),
    headers: headers.unwrap(),
    tls,
    timeout: seconds,
    maxRetries: z.int().min(0),
  })
  .partial();

const modelUsesItsTls = ({ tls, baseUrl = "https:" }: z.output<typeof model>) => usesItsTls({ tls, url: baseUrl });
const fallback = model.extend({ name: text }).refine(modelUsesItsTls, UNUSED_TLS);

const jsonSchema = z.record(z.string(), z.unknown());

const price = z.number().min(0);

/** Every key of config.yaml, in camelCase. docs/configuration.md says what each means. */
export const settingsSchema = z.object({
  checkpoints: z.boolean().optional(),
  persistence: persistence.prefault({}),
  agentCard: text.optional(),
  endpoint: z.object({ url: text, port, mcpPort: port, host: text }).partial().default({}),
  model: model
    .extend({ fallbacks: z.array(fallback).optional() })
    .refine(modelUsesItsTls, UNUSED_TLS)
    .optional(),
  instructions: z.string().optional(),
  inputSchema: jsonSchema.optional(),
  outputSchema: jsonSchema.optional(),
  failIfAllToolsFail: z.boolean().optional(),
  history: z.object({ content: z.boolean().default(false) }).prefault({}),
  console: z.boolean().default(false),
  frontEnds: z.array(z.enum(["ag-ui", "ai-sdk"])).default([]),
  memory: z.boolean().default(false),
  schedules: uniquelyNamed(schedule),
  remoteAgents: uniquelyNamed(remoteAgent),
  mcpServers: uniquelyNamed(mcpServer),
  auth: auth.optional(),
  allowedOrigins: z.array(text).default([]),
  allowedHosts: z.array(text).default([]),
  push: z.object({ allowedHosts: z.array(text).default([]), allowPrivate: z.boolean().default(false) }).prefault({}),
  limits: limits.prefault({}),
  prices: z
    .record(
      z.string(),
      z.object({ input: price, output: price, cachedInput: price.optional(), cacheWrite: price.optional() }),
    )
    .default({}),
  telemetry: telemetry.optional(),
});

/** The keys of an MCP server's entry that say which of its tools are offered, and which ask. */
export type ToolRules = Pick<z.output<typeof mcpServer>, "tools" | "requireApproval" | "noApproval" | "approval">;

/** config.yaml, checked and with its defaults filled in. Times are seconds. */
export type Settings = Omit<z.output<typeof settingsSchema>, "mcpServers"> & {
  checkpoints: boolean;
  /** `furtherRules` are set under a mounted config, and hold as well as the entry's own. */
  mcpServers: (z.output<typeof mcpServer> & { furtherRules?: ToolRules[] })[];
  /** Set when a mounted config asks for traces that the image's own does not. */
  mountedTelemetry?: true;
  /** Set by `auth: none` or `BRADK_AUTH=none`, which let the agent be served beyond loopback with no auth. */
  openOnPurpose?: true;
};

/** One entry of `remote-agents`. */
export type RemoteAgentSettings = Settings["remoteAgents"][number];

/** One entry of `mcp-servers`. */
export type McpServerSettings = Settings["mcpServers"][number];
