// The SDK's decoders take nearly anything, so each method's params are checked, and tidied, before it sees them.
import { TaskState } from "@a2a-js/sdk";
import { BradkError, type Settings } from "@bradk/core";
import { idText, wireShare } from "@bradk/core/runtime";
import { isJsonObject, pathText, plainWords, withCamelKeys } from "@bradk/core/spi";
import { z } from "zod";

/** Clients that write every field send null for those that they leave out. */
const maybe = <Schema extends z.ZodType>(schema: Schema) =>
  schema
    .nullish()
    .transform((value) => value ?? undefined)
    .optional();

/** Also takes ProtoJSON's snake_case names. */
function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess(withCamelKeys, z.object(shape));
}

const id = idText.min(1);
// z.record() would drop a key named __proto__.
const struct = z.unknown().check(({ value, issues }) => {
  if (isJsonObject(value)) return;
  issues.push({ code: "invalid_type", expected: "record", input: value });
});
const strings = z.array(z.string());
const int = (min: number, max: number) =>
  z.preprocess(
    (value) => (typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value),
    z.int().min(min).max(max),
  );
const historyLength = maybe(int(0, 2 ** 31 - 1));
const base64 = z.string().refine((text) => !/[^\w+/=\r\n-]/.test(text), "must be base64");
const url = z.url({ error: "must be a URL" });

const exactlyOne = (keys: string[]) => (value: object) =>
  keys.filter((key) => Reflect.get(value, key) !== undefined).length === 1;

const legacyPart = z.preprocess(
  (part) => {
    if (typeof part !== "object" || part === null || "kind" in part) return part;
    // Early drafts, and the Python kit's tutorial, say "type"; the Python SDK does without either.
    return { ...part, kind: "type" in part ? part.type : ["text", "file", "data"].find((kind) => kind in part) };
  },
  z.discriminatedUnion(
    "kind",
    [
      z.object({ kind: z.literal("text"), text: z.string(), metadata: maybe(struct) }),
      z.object({ kind: z.literal("data"), data: struct, metadata: maybe(struct) }),
      z.object({
        kind: z.literal("file"),
        file: fields({ bytes: maybe(base64), uri: maybe(url), name: maybe(z.string()), mimeType: maybe(z.string()) })
          .refine(exactlyOne(["bytes", "uri"]), "needs either bytes or a uri")
          .transform(({ bytes, uri, ...rest }) => (bytes === undefined ? { uri, ...rest } : { bytes, ...rest })),
        metadata: maybe(struct),
      }),
    ],
    { error: 'must be a part whose kind is "text", "data" or "file"' },
  ),
);

const CONTENTS = ["text", "raw", "url", "data"];
/** `{ "data": null }` is the value null, unless the client writes null for every field. */
const isNullData = (part: object) => CONTENTS.every((key) => key in part === (key === "data"));

const part = fields({
  text: maybe(z.string()),
  raw: maybe(base64),
  url: maybe(url),
  data: maybe(z.unknown()),
  filename: maybe(z.string()),
  mediaType: maybe(z.string()),
  metadata: maybe(struct),
}).refine((given) => exactlyOne(CONTENTS)(given) || isNullData(given), "needs exactly one of text, raw, url and data");

/** The params of a send, in one version's terms. */
function sendOf(role: z.ZodType, onePart: z.ZodType<object>, maxParts: number, configuration: z.ZodRawShape) {
  const saysSomething = (parts: object[]) => parts.some((item) => Reflect.get(item, "text")?.trim() !== "");
  const message = fields({
    messageId: id,
    contextId: maybe(idText),
    taskId: maybe(idText),
    role,
    parts: z
      .array(z.unknown())
      .min(1)
      .max(maxParts, `has more than ${maxParts} parts (limits.max-parts)`)
      .pipe(z.array(onePart))
      .refine(saysSomething, "holds only empty text"),
    metadata: maybe(struct),
    extensions: maybe(strings),
    referenceTaskIds: maybe(strings),
  });
  return fields({
    message,
    configuration: maybe(fields({ acceptedOutputModes: maybe(strings), historyLength, ...configuration })),
    metadata: maybe(struct),
  });
}

const headerText = z
  .string()
  .max(4096)
  .regex(/^[\x20-\x7e]*$/, "holds a character that a header cannot carry");
const scheme = z
  .string()
  .max(64)
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, "must be an HTTP auth scheme, such as Bearer");
const webhook = { id: maybe(idText), url: z.string().max(2048), token: maybe(headerText) };
const pushConfig = { ...webhook, authentication: maybe(fields({ scheme, credentials: maybe(headerText) })) };
// Only the first scheme is used. Given more, the SDK says so on the console.
const schemes = z
  .array(scheme)
  .min(1)
  .transform((all) => all.slice(0, 1));
const legacyPushConfig = fields({
  ...webhook,
  authentication: maybe(fields({ schemes, credentials: maybe(headerText) })),
});

/** The params of the team extension's grant. */
export const grantParams = z.object({ id, share: wireShare });

/** The schema of each method's params, by method name. */
export function paramSchemas({ maxParts }: Settings["limits"]): Map<string, z.ZodType<object>> {
  const legacySend = sendOf(z.literal("user"), legacyPart, maxParts, {
    blocking: maybe(z.boolean()).transform((blocking) => blocking ?? true),
    pushNotificationConfig: maybe(legacyPushConfig),
  });
  const send = sendOf(z.literal(["ROLE_USER", 1]), part, maxParts, {
    returnImmediately: maybe(z.boolean()),
    taskPushNotificationConfig: maybe(fields(pushConfig)),
  });
  // The enum has each state by name and by number, as ProtoJSON takes both.
  const states = Object.values(TaskState).filter(
    (state) => state !== "UNRECOGNIZED" && state !== TaskState.UNRECOGNIZED,
  );
  const list = fields({
    contextId: maybe(idText),
    status: maybe(z.literal(states)),
    pageSize: maybe(int(1, 100)),
    pageToken: maybe(z.string().max(256)),
    historyLength,
    statusTimestampAfter: maybe(z.iso.datetime({ offset: true, error: "must be an ISO 8601 time" })),
    includeArtifacts: maybe(z.union([z.boolean(), z.stringbool()], { error: "must be true or false" })),
  });
  const byId = fields({ id, historyLength });
  return new Map<string, z.ZodType<object>>([
    ["message/send", legacySend],
    ["message/stream", legacySend],
    ["SendMessage", send],
    ["SendStreamingMessage", send],
    ["ListTasks", list],
    ...["tasks/get", "tasks/cancel", "tasks/resubscribe", "GetTask", "CancelTask", "SubscribeToTask"].map(
      (method) => [method, byId] as const,
    ),
    ["tasks/pushNotificationConfig/set", fields({ taskId: id, pushNotificationConfig: legacyPushConfig })],
    ["tasks/pushNotificationConfig/get", fields({ id, pushNotificationConfigId: maybe(idText) })],
    ["tasks/pushNotificationConfig/list", fields({ id })],
    ["tasks/pushNotificationConfig/delete", fields({ id, pushNotificationConfigId: id })],
    ["CreateTaskPushNotificationConfig", fields({ ...pushConfig, taskId: id })],
    ["GetTaskPushNotificationConfig", fields({ taskId: id, id })],
    ["ListTaskPushNotificationConfigs", fields({ taskId: id })],
    ["DeleteTaskPushNotificationConfig", fields({ taskId: id, id })],
  ]);
}

/** Returns the tidied params, or throws an error that names the first thing wrong with them. */
export function parseParams<Params>(schema: z.ZodType<Params>, params: unknown): Params {
  const parsed = schema.safeParse(params, { error: plainWords });
  if (parsed.success) return parsed.data;
  const [issue] = parsed.error.issues;
  throw new BradkError(
    "invalid_input",
    `${pathText(["params", ...(issue?.path ?? [])]).slice(0, 200)} ${issue?.message}.`,
  );
}
