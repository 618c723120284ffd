// A task's messages, status, question and answer. One that is large is stored apart, and loaded only to be used.
import { type Packer, packedBytes } from "../codec/packer.js";
import { queryOf } from "../parts.js";
import type { Question } from "../questions/question.js";
import type { MaybeApart, Task, TaskMessage } from "../run/task.js";

/** A task as a caller is shown it. All of it is loaded, but for `messages`, of which `history` has those to show. */
export interface TaskView extends Task {
  history: TaskMessage[];
}

/** The task with whatever is new since `before`, and large, replaced by a stub. The pieces are added to `pieces`. */
export function withContentApart(task: Task, before: Task | undefined, packer: Packer, pieces: Map<string, string>) {
  const known = new Set<unknown>(before && [...resultsOf(before), ...before.messages, ...(before.events ?? [])]);
  function apart<Content extends MaybeApart>(content: Content, stub: (content: Content) => NoInfer<Content>): Content {
    const packed = content.apart || known.has(content) ? undefined : packer.pack(content);
    if (!packed?.pieces) return content;
    for (const piece of packed.pieces) pieces.set(...piece);
    return { ...stub(content), apart: packed.text };
  }
  const message = (each: TaskMessage) =>
    apart(each, ({ role, messageId }) => ({ role, messageId, parts: [], preview: previewOf(each) }));
  const { messages, status, answer, pause, events, untold } = task;
  const stubOf = ({ id, schema, by, approval }: Question) => ({ id, schema, by, approval, text: "" });
  const question = pause && apart(pause.question, stubOf);
  return {
    ...task,
    messages: [message(messages[0]), ...messages.slice(1).map(message)],
    status: apart(status, ({ messageId, errorCode }) => ({ messageId, errorCode, text: "" })),
    ...(answer && { answer: apart(answer, () => ({ text: "" })) }),
    ...(events && { events: events.map((event) => apart(event, (whole) => ({ ...whole, data: null }))) }),
    ...(untold && { untold: untold.map((each) => ({ ...each, question: apart(each.question, stubOf) })) }),
    ...(question && { pause: { ...pause, question } }),
  } satisfies Task;
}

/** How a message's text starts, for a list. */
export const previewOf = (message: TaskMessage): string =>
  message.preview ?? Array.from(queryOf(message).slice(0, 400)).slice(0, 200).join("");

/** The status, the answer and the last question. */
const resultsOf = ({ status, answer, pause }: Task): MaybeApart[] => [status, answer ?? {}, pause?.question ?? {}];

/** The latest `length` messages. */
export const historyOf = ({ messages }: Task, length: number): TaskMessage[] =>
  length > 0 ? messages.slice(-length) : [];

/** How many bytes loading these would take. */
export const bytesApart = (contents: MaybeApart[]): number =>
  contents.reduce((sum, { apart }) => sum + packedBytes(apart), 0);

/** How many bytes `TaskService.view` would load. */
export const bytesToView = (task: Task, historyLength = Infinity): number =>
  bytesApart([...resultsOf(task), ...historyOf(task, historyLength)]);

export async function loaded<Content extends MaybeApart>(content: Content, packer: Pick<Packer, "unpack">) {
  // It was packed from a value of this type.
  return content.apart ? ((await packer.unpack(content.apart)).json as Content) : content;
}

/** The task with its status, answer and last question loaded. */
export async function withResults(task: Task, packer: Pick<Packer, "unpack">): Promise<Task> {
  const { status, answer, pause } = task;
  if (bytesApart(resultsOf(task)) === 0) return task;
  return {
    ...task,
    status: await loaded(status, packer),
    answer: answer && (await loaded(answer, packer)),
    pause: pause && { ...pause, question: await loaded(pause.question, packer) },
  };
}

/** The task with what a run needs loaded: its question, its input and the last reply. */
export async function withInputs(task: Task, packer: Pick<Packer, "unpack">): Promise<Task> {
  const [first, ...rest] = task.messages;
  const last = await Promise.all(rest.splice(-1).map((message) => loaded(message, packer)));
  return { ...(await withResults(task, packer)), messages: [await loaded(first, packer), ...rest, ...last] };
}
