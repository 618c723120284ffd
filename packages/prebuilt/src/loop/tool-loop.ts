import { BradkError, step } from "@bradk/core";
import { digest, type Verdict } from "@bradk/core/internal";
import type { ChatModelClient } from "@bradk/llm";
import { AIMessage, type BaseMessage, type BaseMessageLike, type ToolMessage } from "@langchain/core/messages";
import { problemWith } from "./call-problems.js";
import { type History, isBlank, newestTurns, repairHistory } from "./history.js";
import { type Call, callsOf, repairCalls, withCalls } from "./tool-calls.js";
import { runRound } from "./tool-round.js";
import type { Toolset } from "./toolset.js";

/** The bounds of a tool loop. */
export interface LoopLimits {
  /** After this many calls in one turn, failed ones included, the model must answer with what it has. Default 25. */
  maxToolCalls?: number;
  /**
   * The most messages that are sent to the model and kept for the next turn. The oldest turns go first, each as a
   * whole, and the turn in hand is never cut. Unlimited by default.
   */
  maxHistoryMessages?: number;
}

/** One turn of a conversation. */
export interface Turn extends Required<LoopLimits> {
  /** Starts the name of every step. Step names are stored with a task, so a change repeats a paused task's calls. */
  name: string;
  client: ChatModelClient;
  instructions: string | undefined;
  tools: Toolset;
  history: readonly BaseMessageLike[];
  input: BaseMessage;
  status(text: string): void;
  onToken?(text: string): void;
  /** Gets each new message once, however often the turn is replayed. */
  onMessage?(message: BaseMessage): void;
}

const MAX_EMPTY_REPLIES = 3;
/** Polling repeats itself for good reason, so this many equal rounds earn a hint and not a stop. */
const SAME_ROUNDS = 3;
const HINTS = {
  limit: "You have used all your tool calls. Answer now, in text, with what you have, and say what is missing.",
  empty: "Your last reply had no text. Write your answer to the user.",
  cutOff: "Your last reply was too long, and was thrown away. Be brief, and do not repeat yourself.",
  repeated: "You keep making the same tool call and getting the same result. Try something else, or answer.",
};

/** The limits with their defaults. Throws for one that makes no sense. */
export function checkLimits(owner: string, { maxToolCalls = 25, maxHistoryMessages = Infinity }: LoopLimits) {
  const check = (name: string, value: number, least: number) => {
    if (value === Infinity || (Number.isInteger(value) && value >= least)) return value;
    throw new BradkError("invalid_graph", `${owner}: ${name} is ${value}. Give a whole number, ${least} or more.`);
  };
  return {
    maxToolCalls: check("maxToolCalls", maxToolCalls, 0),
    maxHistoryMessages: check("maxHistoryMessages", maxHistoryMessages, 1),
  };
}

/** Calls the model and the tools that it asks for until it answers. Returns the answer, and the history to keep. */
export async function runToolLoop(turn: Turn): Promise<{ answer: string; messages: BaseMessage[] }> {
  if (isBlank(turn.input)) throw new BradkError("invalid_input", "The message is empty. Send some text.");
  const { name, tools, status, onMessage = () => {} } = turn;
  const history = repairHistory(turn.history);
  const current = [turn.input];
  const bounded = () => [...newestTurns(history.messages, turn.maxHistoryMessages - current.length), ...current];
  const finish = (reply: AIMessage) => {
    current.push(reply);
    return { answer: reply.text, messages: [...history.system, ...bounded()] };
  };
  const refusals = new Map<string, Verdict>();
  let callsLeft = turn.maxToolCalls;
  let emptyReplies = 0;
  let wasCutOff = false;
  let last = { round: "", times: 0 };

  for (let round = 0; ; round++) {
    const hints = [
      ...(callsLeft <= 0 && (round > 0 || tools.size > 0) ? [HINTS.limit] : []),
      ...(emptyReplies > 0 ? [HINTS.empty] : []),
      ...(wasCutOff ? [HINTS.cutOff] : []),
      ...(last.times >= SAME_ROUNDS ? [HINTS.repeated] : []),
    ];
    // The problems are recorded with the reply, so that a replay judges the calls alike even if the tools have changed.
    const { reply, problems, cutOff } = await step(`${name} model ${round}`, () => {
      if (round === 0) onMessage(turn.input);
      else if (emptyReplies === 0 && !wasCutOff) status("Reading the results…");
      return askModel(turn, history, { messages: bounded(), hints, callsLeft });
    });

    if (cutOff) {
      if (wasCutOff) throw cutOffTwice();
      wasCutOff = true;
      continue;
    }
    const calls = callsOf(reply);
    if (calls.length === 0) {
      if (reply.text.trim()) return finish(reply);
      if (++emptyReplies < MAX_EMPTY_REPLIES) continue;
      throw noAnswer(callsLeft <= 0 ? turn.maxToolCalls : undefined);
    }
    emptyReplies = 0;
    callsLeft -= calls.length;
    for (const { id } of calls) history.callIds.add(id);
    const steps = `${name} tool ${round}`;
    const results = await runRound({ name: steps, calls, problems, tools, refusals, status, onResult: onMessage });
    current.push(reply, ...results);

    const direct = directAnswer(calls, results, tools);
    if (direct) return finish(new AIMessage(direct));
    const signature = digest(calls.map(({ name, args }, index) => [name, args, results[index]?.content]));
    last = { round: signature, times: signature === last.round ? last.times + 1 : 1 };
  }
}

async function askModel(
  { client, instructions, tools, onToken, onMessage }: Turn,
  history: History,
  { messages, hints, callsLeft }: { messages: BaseMessage[]; hints: string[]; callsLeft: number },
): Promise<{ reply: AIMessage; problems: (string | null)[]; cutOff?: boolean }> {
  // What is new to the model is the input: the user's message, or the last round's results.
  const start = Math.min(messages.findLastIndex(({ type }) => type !== "tool") + 1, messages.length - 1);
  // Hints go in the instructions because some chat templates refuse a user message after a tool's or another user's.
  const system = [instructions, ...history.system.map(({ text }) => text), ...hints].filter(Boolean).join("\n\n");
  const raw = await client.invoke(messages.slice(start), {
    history: messages.slice(0, start),
    systemInstructions: system,
    tools: [...tools.values()],
    toolChoice: callsLeft > 0 ? "auto" : "none",
    record: false,
    onToken,
  });
  if (!AIMessage.isInstance(raw)) {
    const fix = "An invoke() that is overridden must still return the AIMessage for a tool loop.";
    throw new BradkError("invalid_graph", `${client.constructor.name}.invoke() returned no message. ${fix}`);
  }

  // Half an answer must not pass for a whole one, and a call that was cut before its arguments looks like one with none.
  if (raw.response_metadata.finish_reason === "length") return { reply: new AIMessage(""), problems: [], cutOff: true };
  // Not every server honours a tool choice of "none".
  const { message: reply, calls } = repairCalls(callsLeft > 0 ? raw : withCalls(raw, []), new Set(history.callIds));
  const overLimit = "This call was not run, because the limit on tool calls was reached.";
  const problems = await Promise.all(
    calls.map(async (call, index) => (index < callsLeft ? ((await problemWith(call, tools)) ?? null) : overLimit)),
  );
  if (calls.length > 0 || reply.text.trim()) onMessage?.(reply);
  return { reply, problems };
}

/** The results as the answer, when every call succeeded and went to a tool marked `returnDirect`. */
function directAnswer(calls: Call[], results: ToolMessage[], tools: Toolset): string | undefined {
  const direct = calls.every(({ name }, index) => tools.get(name)?.returnDirect && results[index]?.status !== "error");
  return direct
    ? results
        .map(({ text }) => text)
        .join("\n")
        .trim()
    : undefined;
}

function cutOffTwice(): BradkError {
  const fix = "Ask for less, raise its output limit or context size, or use another model.";
  return new BradkError("model_output", `The model ran out of tokens twice before it finished its reply. ${fix}`);
}

function noAnswer(spentLimit: number | undefined): BradkError {
  const message =
    spentLimit === undefined
      ? `The model gave ${MAX_EMPTY_REPLIES} empty replies in a row. Try again, or use another model.`
      : `The model used its ${spentLimit} tool calls and then gave no answer. Ask for less, or raise maxToolCalls.`;
  return new BradkError("model_output", message);
}
