// Replays a cassette that was made from a timeline, whose calls are in no provider's or protocol's format.
import type { Player } from "./player.js";
import type { Recording, SavedTask } from "./recording.js";

interface Message {
  role: string;
  text: string;
  toolCalls?: { name: string; args: unknown }[];
}

interface Reply {
  text?: string;
  toolCalls?: { name: string; args?: Record<string, unknown> }[];
  usage?: { inputTokens: number; outputTokens: number };
  error?: { status: number; message: string };
}

/** A saved task, and scripts that answer as its models, tools and remote agents did. */
export interface SavedCalls {
  readonly task: SavedTask;
  /** For `ScriptedModel` or `startModelServer`: the models of the agent with that official name, or the task's own. */
  model(agent?: string): (request: { messages: readonly Message[] }) => Promise<Reply>;
  /** A tool for `startMockMcpServer`, by the name that the model knew it by. */
  mcpTool(name: string): (args: Record<string, unknown>) => Promise<object>;
  /** For `startMockAgent`: the remote agent with that official name. It answers at once, and asks nothing. */
  agent(name: string): (message: { text: string }) => string | { state: "failed"; text: string }[];
}

const MODEL = "model of ";
const AGENT = "agent ";

/** Drops what came before the task's own message, but for instructions: a replay starts a new conversation. */
function ownMessages({ task, tracks }: Recording, messages: readonly Message[]): Message[] {
  const sent = Object.entries(tracks).flatMap(([name, { calls }]) => (name.startsWith(AGENT) ? calls : []));
  const queries = [task?.query, ...sent.map(({ request }) => request.body)];
  const start = messages.findLastIndex(({ role, text }) => role === "user" && queries.includes(text));
  return messages
    .filter(({ role }, at) => role === "system" || at >= start)
    .map(({ role, text, toolCalls }) => ({
      role,
      text,
      toolCalls: toolCalls?.map(({ name, args }) => ({ name, args })),
    }));
}

/** A recording as it is matched. One that is no saved task stays as it is. */
export function withoutEarlierTurns(recording: Recording): Recording {
  if (!recording.task) return recording;
  const copy = structuredClone(recording);
  for (const [name, { calls }] of Object.entries(copy.tracks)) {
    for (const { request } of name.startsWith(MODEL) ? calls : []) {
      if (Array.isArray(request.body)) request.body = ownMessages(recording, request.body);
    }
  }
  return copy;
}

/** Each script adds its track to `claimed`, which holds the test to all of that track's calls. */
export function savedCalls(task: SavedTask, player: Player, claimed: Set<string>): SavedCalls {
  const { recording } = player;
  const claim = (track: string) => {
    claimed.add(track);
    return track;
  };
  return {
    task,
    model(agent = task.agent) {
      const track = claim(MODEL + agent);
      return async ({ messages }) => {
        const { json, error } = await player.answer(track, { body: ownMessages(recording, messages) });
        // Status 400, so that the call is not tried again: only its last try was saved.
        return error === undefined ? Object(json) : { error: { status: 400, message: error } };
      };
    },
    mcpTool(name) {
      claim(name);
      return async (args) => {
        const { json, error } = await player.answer(name, { body: args });
        const text = error ?? (typeof json === "string" ? json : JSON.stringify(json));
        return { content: [{ type: "text", text }], isError: error !== undefined };
      };
    },
    agent(name) {
      const track = claim(AGENT + name);
      return ({ text }) => {
        const { json, error } = player.find(track, { body: text }) ?? { error: "That call was not recorded." };
        return error === undefined ? String(json ?? "") : [{ state: "failed", text: error }];
      };
    },
  };
}
