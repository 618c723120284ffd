// An MCP server asks in the middle of a call, and a task that waits holds no connection. So the call is ended, the
// task asks its caller, and the call is made again with the answer at hand, by whichever process has the task then.
import { digest } from "../digest.js";
import { BradkError } from "../errors.js";
import { askQuestion } from "../human/ask.js";
import type { ElicitationAnswer } from "../questions/elicitation-reply.js";
import type { Question } from "../questions/question.js";
import { activeRun } from "../run/current-run.js";
import { innerStep } from "../run/step.js";
import { idempotencyKeyOf } from "../run/tool-call.js";

/** What a server wants of the user: to fill in a form of this `schema`, or to open these `urls`. */
export interface Elicitation {
  message: string;
  schema?: Record<string, unknown>;
  urls?: string[];
  /** Set when it came as the call's error, so that the server waits for no answer. */
  isError?: boolean;
}

/** An earlier question of the call, and what the server is to be told when it asks that again. */
export interface Answered {
  asked: Elicitation;
  answer: Record<string, unknown> | "decline";
}

/** How one try of a call ended. `said` is what the tool returned, if it went on without its answer. */
export type Attempt<Result> = { result: Result } | { asked: Elicitation; said?: string };

/** The call that may be asked about. */
interface AskingCall {
  server: string;
  tool: string;
  /** Whether the server says that a second try does no harm. */
  isRepeatable: boolean;
}

type Open = { asked: Elicitation; said?: string; wasCutShort?: boolean };

const MAX_QUESTIONS = 10;
const MAX_SAID_CHARS = 300;

/** Makes a call by `attempt`, and again after each question of the server's that the caller has answered. */
export async function callWithQuestions<Result>(
  call: AskingCall,
  attempt: (answers: Answered[]) => Promise<Attempt<Result>>,
): Promise<Result> {
  const active = activeRun();
  if (!active) {
    const only = await attempt([]);
    if ("result" in only) return only.result;
    throw new BradkError("tool_error", `${describe(call, only)}\nNobody can answer, since no task made this call.`);
  }
  const { run, config } = active;
  const key = run.journal.nextKey(config, `elicitation ${idempotencyKeyOf(run, config)}`);
  const tryWith = async (answers: Answered[]): Promise<{ result: Result } | Open> => {
    const outcome = await attempt(answers);
    if ("result" in outcome || outcome.said === undefined) return outcome;
    return { ...outcome, said: run.redactor().text(outcome.said).slice(0, MAX_SAID_CHARS) };
  };

  // Most calls ask nothing, and leave no record here.
  const recorded = run.journal.readPlain<Open>(key)?.value;
  let outcome = recorded ?? (await tryWith([]));
  if (!recorded && "asked" in outcome) await run.journal.writePlain(key, outcome);
  let answers: Answered[] = [];
  for (let round = 0; "asked" in outcome; round++) {
    if (round === MAX_QUESTIONS) {
      throw new BradkError("tool_error", `${call.tool} still asks after ${MAX_QUESTIONS} answers, so it was given up.`);
    }
    const { asked } = outcome;
    const name = `elicitation ${digest(key, round)}`;
    const question = run.redactor().value(questionOf(call, outcome));
    // `readReply` takes nothing else for such a question.
    const answer = askQuestion(name, question).answer as ElicitationAnswer;
    if (answer === "cancel" || (answer === "decline" && asked.isError)) {
      const refusal = `The user declined to answer "${asked.message}", so the call was dropped. Do not try it again.`;
      throw new BradkError("tool_error", refusal);
    }
    const given = [...(outcome.wasCutShort ? answers.slice(0, -1) : answers), { asked, answer }];
    answers = given;
    outcome = await innerStep(name, async (): Promise<{ result: Result } | Open> => {
      // An answer is good for one try. If that left no outcome, it is for the caller to say whether there is another.
      if (run.journal.read(`${name} started`)) return { asked, wasCutShort: true };
      if (!call.isRepeatable) await run.journal.writePlain(`${name} started`, true);
      return tryWith(given);
    });
  }
  return outcome.result;
}

function describe({ server, tool }: AskingCall, { asked }: Open): string {
  const links = asked.urls?.map((url) => `Open ${url}`) ?? [];
  return [`The MCP server "${server}" asks, for ${tool}: ${asked.message}`, ...links].join("\n");
}

function questionOf(call: AskingCall, open: Open): Omit<Question, "id"> {
  const { server, tool, isRepeatable } = call;
  const { message, schema, urls, isError } = open.asked;
  const fields = Object.keys(Object(schema?.properties));
  const accept = urls
    ? 'Say "done" afterwards'
    : (['Say "yes"', `Give ${fields[0]}`][fields.length] ?? `Give ${fields.join(", ")} as a JSON object`);
  const lines = [
    open.wasCutShort &&
      `${tool} was started with your last answer and left no result, so it may or may not have taken effect.`,
    describe(call, open),
    open.said && `Without an answer, it returned: ${open.said}`,
    `${accept}, ${isError ? "" : '"decline" to go on without that, '}or "cancel" to drop the call.`,
    !isRepeatable &&
      `Unless you cancel, ${tool} is called again from its start, and may repeat what it has done so far.`,
  ];
  const value = { elicitation: { server, tool, message, ...(urls && { urls }) } };
  return { text: lines.filter(Boolean).join("\n"), ...(schema && { schema }), value };
}
