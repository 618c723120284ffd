import { BradkError } from "@bradk/core";
import {
  type AnswerForm,
  hintMessage,
  incompleteReply,
  innerStep,
  messageText,
  type NamedFile,
  serverInstructions,
  type ValidToolCall,
  type Verdict,
  withCalls,
} from "@bradk/core/calls";
import { digest } from "@bradk/core/spi";
import type { ChatModelClient } from "@bradk/llm";
import { AIMessage, type BaseMessage, type BaseMessageLike, type ToolMessage } from "@langchain/core/messages";
import { problemWith } from "./call-problems.js";
import { afterUnusableReply, HINTS, withHint, withHintShown } from "./hints.js";
import { type History, isBlank, newestTurns, repairHistory } from "./history.js";
import type { LoopSettings } from "./loop-options.js";
import { callsOf, repairCalls } from "./tool-calls.js";
import { allFailed, allFailedError, outcomeOf, type ToolOutcome } from "./tool-outcomes.js";
import { runRound } from "./tool-round.js";
import type { Toolset } from "./toolset.js";
import {
  passesFiles,
  turnFilesOf,
  withFewerFiles,
  withFileNames,
  withFilesAtHand,
  withTurnFiles,
} from "./turn-files.js";
import { answerIn, MAX_MISFITS, misfitAnswer, type TurnInput } from "./typed-turn.js";

/** What the loop needs for one turn of a conversation. */
export interface ToolLoopOptions extends LoopSettings, TurnInput {
  /** Starts the name of every step. Step names are stored with a task, so a change repeats a paused task's calls. */
  name: string;
  client: ChatModelClient;
  instructions: string | undefined;
  tools: Toolset;
  history: readonly BaseMessageLike[];
  /** The files of `input`, where they may be other than the task's. */
  files?: NamedFile[];
  /** Set when the answer is typed. */
  form?: AnswerForm;
  status(text: string): void;
  onToken?(text: string): void;
  /** The text of the current reply must be discarded. */
  onRestart?(): void;
  /** Gets each new message once, however often the turn is replayed. */
  onMessage?(message: BaseMessage): void;
}

/** How a turn ended. */
export interface ToolLoopResult {
  /** A typed answer is the JSON of its checked value. */
  answer: string;
  /** The history to keep. */
  messages: BaseMessage[];
  outcomes: ToolOutcome[];
}

/** A model's reply, with the problem of each of its calls or of its typed answer. Or else why there is no reply. */
type Asked = {
  reply: AIMessage;
  problems: (string | null)[];
  misfit?: string;
  cutOff?: boolean;
  refusedFiles?: boolean;
};

const MAX_EMPTY_REPLIES = 3;
/** Polling is repetitive by nature, so after this many equal rounds the model gets a hint and is not stopped. */
const SAME_ROUNDS = 3;

/** Calls the model and the tools that it asks for until it answers. */
export async function runToolLoop(turn: ToolLoopOptions): Promise<ToolLoopResult> {
  if (isBlank(turn.input))
    throw turn.rejection ?? new BradkError("invalid_input", "The message is empty. Send some text.");
  const { name, tools, form, toolCallPolicy, failIfAllToolsFail, status, onMessage = () => {} } = turn;
  const history = repairHistory(turn.history);
  const files = passesFiles(tools) ? turnFilesOf(history.messages, turn.files) : undefined;
  let input = files ? withFileNames(turn.input, files) : turn.input;
  const current: BaseMessage[] = [];
  const bounded = () => [
    ...newestTurns(history.messages, turn.maxHistoryMessages - current.length - 1),
    input,
    ...current,
  ];
  const allResults: ToolMessage[] = [];
  const mustFail = () => failIfAllToolsFail && allFailed(allResults);
  const finish = async (reply: AIMessage, answer: string) => {
    current.push(reply);
    if (files) input = await withTurnFiles(input, files);
    return { answer, messages: [...history.system, ...bounded()], outcomes: allResults.map(outcomeOf) };
  };
  const middleware = [...turn.middleware, ...turn.client.middleware];
  const refusals = new Map<string, Verdict>();
  let callsLeft = turn.maxToolCalls;
  let emptyReplies = 0;
  let misfits = 0;
  let wasCutOff = false;
  let last = { round: "", times: 0 };

  for (let round = 0; ; round++) {
    const ask = (): Promise<Asked> => {
      if (round === 0 && turn.rejection) throw turn.rejection;
      if (round === 0) onMessage(turn.input);
      else if (current.at(-1)?.type === "tool" && !wasCutOff) status("Reading the results…");
      return askModel(turn, history, { messages: bounded(), callsLeft, isDraft: mustFail() }).catch((error) => {
        if (BradkError.is(error, "unsupported") && files && withFewerFiles(input, files))
          return { reply: new AIMessage(""), problems: [], refusedFiles: true };
        if (wasCutOff || !BradkError.is(error, "model_truncated")) throw error;
        turn.onRestart?.();
        return { reply: new AIMessage(""), problems: [], cutOff: true };
      });
    };
    // The problems are recorded with the reply, so that a replay judges the calls alike even if the tools have changed.
    const { reply, problems, misfit, cutOff, refusedFiles } = await innerStep(`${name} model ${round}`, ask, {
      isReply: true,
    });

    if (refusedFiles && files) {
      input = withFewerFiles(input, files) ?? input;
      continue;
    }
    if (cutOff) {
      wasCutOff = true;
      current.push(...afterUnusableReply(HINTS.cutOff));
      continue;
    }
    const calls = callsOf(reply);
    if (calls.length === 0 && mustFail()) throw allFailedError(allResults);
    if (calls.length === 0 && messageText(reply).trim()) {
      const read = misfit === undefined ? await answerIn(messageText(reply), form) : { problem: misfit };
      if ("answer" in read) return finish(reply, read.answer);
      if (++misfits === MAX_MISFITS) throw misfitAnswer(read.problem);
      current.push(reply, hintMessage(HINTS.misfit(read.problem, form?.schema)));
      continue;
    }
    if (calls.length === 0) {
      if (++emptyReplies === MAX_EMPTY_REPLIES) throw noAnswer(callsLeft <= 0 ? turn.maxToolCalls : undefined);
      current.push(...afterUnusableReply(callsLeft > 0 ? HINTS.empty : `${HINTS.empty} ${limitHint(form)}`));
      continue;
    }
    emptyReplies = 0;
    callsLeft -= calls.length;
    for (const { id } of calls) history.callIds.add(id);
    const how = { name: `${name} tool ${round}`, middleware, toolCallPolicy, failIfAllToolsFail };
    const results = await withFilesAtHand(files, () =>
      runRound({ ...how, calls, problems, tools, refusals, status, onResult: onMessage }),
    );
    current.push(reply, ...results);
    allResults.push(...results);

    const direct = directAnswer(calls, results, tools);
    // A result that does not fit the output schema is one like any other, and the model goes on.
    const read = direct ? await answerIn(direct, form) : undefined;
    if (read && "answer" in read) return finish(new AIMessage(direct), read.answer);
    const signature = digest(calls.map(({ name, args }, index) => [name, args, results[index]?.content]));
    last = { round: signature, times: signature === last.round ? last.times + 1 : 1 };
    const hint = callsLeft <= 0 ? limitHint(form) : last.times >= SAME_ROUNDS && HINTS.repeated;
    if (hint) current.splice(-1, 1, ...results.slice(-1).map((result) => withHint(result, hint)));
  }
}

async function askModel(
  turn: ToolLoopOptions,
  history: History,
  { messages: kept, callsLeft, isDraft }: { messages: BaseMessage[]; callsLeft: number; isDraft: boolean },
): Promise<Asked> {
  const { client, instructions, tools, form, middleware, maxToolCalls, onRestart = () => {}, onMessage } = turn;
  const messages = kept.map(withHintShown);
  // What is new to the model is the input: the user's message, or the last round's results.
  const start = Math.min(messages.findLastIndex(({ type }) => type !== "tool") + 1, messages.length - 1);
  const noCalls = maxToolCalls === 0 && tools.size > 0 && limitHint(form);
  const own = [instructions, ...history.system.map(({ text }) => text)];
  const system = [...own, serverInstructions(tools.values()), noCalls].filter(Boolean).join("\n\n");
  const raw = await client.invoke(messages.slice(start), {
    history: messages.slice(0, start),
    systemInstructions: system,
    tools: [...tools.values()],
    toolChoice: callsLeft > 0 ? "auto" : "none",
    // The loop's own step records the reply, but middleware may pause before that.
    record: [...middleware, ...client.middleware].some(({ wrapModelCall }) => wrapModelCall),
    middleware,
    ...(form ? { outputSchema: form.schema } : { onToken: turn.onToken }),
    ...(isDraft && { answer: false }),
    onRestart,
  });
  if (!AIMessage.isInstance(raw)) {
    const fix = "An invoke() that is overridden must still return the AIMessage for a tool loop.";
    throw new BradkError("invalid_graph", `${client.constructor.name}.invoke() returned no message. ${fix}`);
  }

  // A subclass or middleware may hand on what the client would have thrown.
  const incomplete = incompleteReply(raw);
  if (incomplete) throw incomplete;
  // Not every server honours a tool choice of "none".
  const { message: reply, calls } = repairCalls(callsLeft > 0 ? raw : withCalls(raw, []), new Set(history.callIds));
  const overLimit = "This call was not run, because the limit on tool calls was reached.";
  const problems = await Promise.all(
    calls.map(async (call, index) => (index < callsLeft ? ((await problemWith(call, tools)) ?? null) : overLimit)),
  );
  if (calls.length > 0 || messageText(reply).trim()) onMessage?.(reply);
  const read = calls.length === 0 ? await answerIn(messageText(reply), form) : undefined;
  return { reply, problems, ...(read && "problem" in read && { misfit: read.problem }) };
}

const limitHint = (form: AnswerForm | undefined) => (form ? HINTS.typedLimit : HINTS.limit);

/** The results as the answer, when every call succeeded and went to a tool marked `returnDirect`. */
function directAnswer(calls: ValidToolCall[], results: ToolMessage[], tools: Toolset): string {
  const direct = calls.every(({ name }, index) => tools.get(name)?.returnDirect && results[index]?.status !== "error");
  const texts = direct ? results.map(({ text }) => text) : [];
  return texts.join("\n").trim();
}

function noAnswer(spentLimit: number | undefined): BradkError {
  const message =
    spentLimit === undefined
      ? `The model gave ${MAX_EMPTY_REPLIES} empty replies in a row. Try again, or use another model.`
      : `The model used its ${spentLimit} tool calls and then gave no answer. Ask for less, or raise maxToolCalls.`;
  return new BradkError("model_output", message);
}
