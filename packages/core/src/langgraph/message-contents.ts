import {
  AIMessage,
  AIMessageChunk,
  BaseMessage,
  ChatMessage,
  ChatMessageChunk,
  FunctionMessage,
  FunctionMessageChunk,
  HumanMessage,
  HumanMessageChunk,
  RemoveMessage,
  SystemMessage,
  SystemMessageChunk,
  ToolMessage,
  ToolMessageChunk,
} from "@langchain/core/messages";

type Fields = Record<string, unknown>;
type MessageClass = new (fields: never) => BaseMessage;

/** The keys are part of the stored format. */
const CLASSES = new Map<string, MessageClass>(
  Object.entries({
    ...{ AIMessage, ChatMessage, FunctionMessage, HumanMessage, RemoveMessage, SystemMessage, ToolMessage },
    ...{ AIMessageChunk, ChatMessageChunk, FunctionMessageChunk, HumanMessageChunk, SystemMessageChunk },
    ToolMessageChunk,
  }),
);
const NAMES = new Map<unknown, string>(Array.from(CLASSES, ([name, type]) => [type, name]));
const SET_BY_CLASS = new Set(["lc_serializable", "lc_kwargs", "lc_namespace", "lc_direct_tool_output", "type"]);

/** A message as it is stored. */
export interface MessageContents {
  name: string;
  fields: Fields;
  /** What its constructor was given, which decides what `toJSON` writes. A bare key stands for the field's value. */
  given: (string | [string, unknown])[];
}

/** Undefined for anything but one of LangChain's own messages, from whichever copy of that package. */
export function messageContents(message: object): MessageContents | undefined {
  if (!BaseMessage.isInstance(message)) return undefined;
  const name = NAMES.get(message.constructor) ?? message.lc_id?.at(-1) ?? "";
  if (!CLASSES.has(name)) return undefined;
  const fields: Fields = {};
  for (const key of Object.keys(message)) {
    const value: unknown = SET_BY_CLASS.has(key) ? undefined : Reflect.get(message, key);
    if (value !== undefined) fields[key] = value;
  }
  const { lc_kwargs: kwargs } = message;
  const given = Object.keys(kwargs).map((key): MessageContents["given"][number] => {
    return key in message ? key : [key, kwargs[key]];
  });
  return { name, fields, given };
}

/** The message that `messageContents` was given. */
export function messageFrom({ name, fields, given }: MessageContents): BaseMessage {
  const Message = CLASSES.get(name);
  if (!Message) throw new TypeError(`A stored message is of the unknown class ${name}.`);
  // The constructors add to content and parse tool calls, so the real fields are set afterwards.
  const message = Object.assign(new Message({ content: "" } as never), fields);
  const kwarg = (key: string) => Reflect.get(message, key === "contentBlocks" ? "content" : key);
  message.lc_kwargs = Object.fromEntries(given.map((key) => (typeof key === "string" ? [key, kwarg(key)] : key)));
  return message;
}

/** Changes a message in place, and the arguments of its constructor too, from which `toJSON` writes it. */
export function changeMessage(message: BaseMessage, fields: Fields): void {
  Object.assign(message.lc_kwargs, fields);
  Object.assign(message, fields);
}
