import type { ModelRequest } from "./script.js";

/** A failed model call, shaped like the errors of the providers' SDKs. */
export class ProviderError extends Error {
  override readonly name = "ProviderError";
  readonly headers: Record<string, string>;
  readonly code: unknown;

  /** @param fields Members of the error's JSON besides its message, such as `code`. */
  constructor(
    readonly status: number,
    message: string,
    readonly fields: Record<string, unknown> = {},
    retryAfter?: number | string,
  ) {
    super(message);
    this.code = fields.code;
    this.headers = retryAfter === undefined ? {} : { "retry-after": String(retryAfter) };
  }
}

/** OpenAI's reply when the account has no credit left. */
export function insufficientQuota(): ProviderError {
  const message = "You exceeded your current quota, please check your plan and billing details.";
  return new ProviderError(429, message, { type: "insufficient_quota", code: "insufficient_quota" });
}

/** Refuses the request with status 400. */
export function refuse(message: string): never {
  throw new ProviderError(400, message);
}

/** The tool names that OpenAI takes. */
export const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;
const CHOICES = ["auto", "none", "required"];

/** Refuses what real providers refuse, so that a history which passes here also passes in production. */
export function checkRequest({ messages, tools, toolChoice }: ModelRequest, toolName = TOOL_NAME): void {
  const checkToolName = (name: string) => {
    if (!toolName.test(name ?? "")) refuse(`The tool name "${name}" does not match ${toolName.source}.`);
  };
  if (messages.length === 0) refuse("messages must not be empty.");

  const names = new Set<string>();
  for (const { name } of tools) {
    checkToolName(name);
    if (names.has(name)) refuse(`Tool names must be unique, but "${name}" is given twice.`);
    names.add(name);
  }
  if (toolChoice !== undefined) {
    if (tools.length === 0) refuse("tool_choice is only allowed when tools are given.");
    if (!CHOICES.includes(toolChoice) && !names.has(toolChoice)) refuse(`tool_choice names no tool: "${toolChoice}".`);
  }

  const open = new Set<string>();
  const checkAnswered = () => {
    if (open.size > 0) refuse(`Each tool call must be followed by its result. No result for: ${[...open].join(", ")}.`);
  };
  for (const [index, message] of messages.entries()) {
    if (message.role === "tool") {
      if (!open.delete(message.toolCallId ?? "")) {
        refuse(`messages[${index}] is a tool result for "${message.toolCallId}", which is not an open tool call.`);
      }
      continue;
    }
    checkAnswered();
    for (const { id, name } of message.toolCalls ?? []) {
      checkToolName(name);
      if (!id || open.has(id)) refuse(`messages[${index}] has a tool call whose id is missing or repeated.`);
      open.add(id);
    }
  }
  checkAnswered();
}
