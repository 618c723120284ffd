// A task's timeline as the cassette that `cassette.saved()` of @bradk/testing replays.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { invalidInput } from "../invalid-input.js";
import type { Entry, TaskDetail } from "./wire.js";

/** How LangChain refuses a call before the tool's code runs. */
const BAD_ARGUMENTS = "Received tool input did not match expected schema";

const textOf = z.union([
  z.string(),
  z
    .array(z.object({ type: z.unknown().optional(), text: z.unknown().optional() }))
    .transform((blocks) => blocks.map(({ type, text }) => (type === "text" ? text : "")).join("")),
]);
const message = z.object({
  role: z.string(),
  content: textOf,
  tool_calls: z.array(z.object({ id: z.string().optional(), name: z.string(), args: z.unknown() })).optional(),
  tool_call_id: z.string().optional(),
});
const prompt = z.array(message);
type Message = z.output<typeof message>;

function readMessages<T>(schema: z.ZodType<T>, content: unknown): T {
  const { success, data } = schema.safeParse(content);
  if (success) return data;
  throw invalidInput("A model call of this task was not kept as messages, so it cannot be replayed. Use --case.");
}

/** A call's id is new in each run, so it is left out. */
const plain = ({ content, tool_calls }: Message) => ({
  text: content,
  toolCalls: tool_calls?.map(({ name, args }) => ({ name, args })),
});

/** A call that was refused or cut short has no result to give back. */
function hasEnded({ kind, status, reason, error }: Entry): boolean {
  if (kind === "tool" && (reason || error?.message.startsWith(BAD_ARGUMENTS))) return false;
  return ["model", "tool", "agent"].includes(kind) && ["succeeded", "failed"].includes(status);
}

/** A try that the same call followed, on the same model or a fallback. A replay goes straight to the last. */
function wasTriedAgain(entry: Entry, later: Entry[]): boolean {
  if (entry.kind !== "model" || entry.status !== "failed") return false;
  return later.some(
    ({ kind, parent_id, input }) =>
      kind === "model" && parent_id === entry.parent_id && isDeepStrictEqual(input, entry.input),
  );
}

/** What a model was told of a tool's failure. The entry's own error has its causes added, and is for operators only. */
function toldOf({ name, input, ended_at }: Entry, later: Entry[]): string | undefined {
  const lead = `Error: ${name} failed: `;
  for (const entry of later.filter(({ kind, started_at }) => kind === "model" && started_at >= `${ended_at}`)) {
    const messages = prompt.safeParse(entry.input).data ?? [];
    const calls = messages.flatMap(({ tool_calls = [] }) => tool_calls);
    const call = calls.findLast((each) => each.name === name && isDeepStrictEqual(each.args, input));
    const told = call && messages.findLast(({ tool_call_id }) => tool_call_id === call.id)?.content;
    if (told?.startsWith(lead)) return told.slice(lead.length);
  }
  return undefined;
}

function responseOf(entry: Entry, later: Entry[]) {
  const { kind, name, output, usage } = entry;
  if (entry.status === "failed") {
    const error = (kind === "tool" ? toldOf(entry, later) : undefined) ?? entry.error?.message;
    if (error !== undefined) return { error };
    throw invalidInput(`Why the ${kind} ${name} failed is shown only to an operator. Save the task as one.`);
  }
  if (kind !== "model") return { json: output };
  const tokens = usage && { inputTokens: usage.input_tokens ?? 0, outputTokens: usage.output_tokens ?? 0 };
  return { json: { ...plain(readMessages(message, output)), usage: tokens } };
}

/** The file's content, and the workers that are not in it because they keep none. */
export function cassetteOf(task: TaskDetail, entries: Entry[]) {
  const own = entries.filter(({ task_id }) => task_id === task.task_id);
  const calls = entries.filter(hasEnded);
  const leftOut = new Set(calls.filter(({ input }) => input === undefined).map(({ agent }) => agent));
  const tracks = new Map<string, { calls: object[] }>();
  for (const [at, entry] of calls.entries()) {
    const { kind, name, agent, input } = entry;
    const later = calls.slice(at + 1);
    if (leftOut.has(agent) || wasTriedAgain(entry, later)) continue;
    const key = kind === "model" ? `model of ${agent}` : kind === "agent" ? `agent ${name}` : name;
    const body =
      kind === "model" ? readMessages(prompt, input).map((each) => ({ role: each.role, ...plain(each) })) : input;
    const track = tracks.get(key) ?? { calls: [] };
    track.calls.push({ request: { body }, response: responseOf(entry, later) });
    tracks.set(key, track);
  }
  const saved = {
    id: task.task_id,
    agent: own[0]?.agent,
    query: task.query,
    answers: own.flatMap(({ kind, output }) => (kind === "question" && output !== undefined ? [output] : [])),
    state: task.state,
    text: task.answer ?? task.status,
  };
  return {
    content: { version: 1, recordedAt: task.created_at, task: saved, tracks: Object.fromEntries(tracks) },
    leftOut: [...leftOut],
  };
}
