import { BradkError } from "@bradk/core";
import { isJsonObject } from "@bradk/core/spi";
import { exactJson } from "../exact-json.js";
import { EXIT } from "../exit-codes.js";
import { invalidInput } from "../invalid-input.js";
import type { Routes } from "../routes.js";
import { oneLine, shellWord } from "../terminal.js";
import { type Action, type CommonOptions, runAction, type Shown } from "./actions.js";
import { inboxTable, questionLines } from "./views.js";
import { inboxItem, receipt, taskDetail } from "./wire.js";

/** Options of `bradk inbox`. */
export interface InboxOptions extends CommonOptions {
  limit?: number;
  question?: string;
  /** JSON. */
  arguments?: string;
  reason?: string;
}

const ACTIONS: Record<string, Action<InboxOptions>> = {
  list: {
    takes: [],
    options: ["limit"],
    async run(routes, _args, { limit }) {
      const items = await routes.list(inboxItem, { path: ["inbox"] }, limit);
      return { json: { items }, text: inboxTable(items) };
    },
  },
  approve: {
    takes: ["TASK"],
    options: ["question", "arguments"],
    run(routes, [task = ""], options) {
      const edit = options.arguments === undefined ? undefined : exactJson("--arguments", options.arguments);
      if (edit !== undefined && !isJsonObject(edit)) {
        throw invalidInput(`--arguments takes all of the tool's arguments as a JSON object, such as '{"cell": 7}'.`);
      }
      return reply(routes, task, options.question, { approved: true, arguments: edit });
    },
  },
  refuse: {
    takes: ["TASK"],
    options: ["question", "reason"],
    run: (routes, [task = ""], { question, reason }) => reply(routes, task, question, { approved: false, reason }),
  },
  answer: {
    takes: ["TASK", "TEXT"],
    options: ["question"],
    run: (routes, [task = "", text = ""], { question }) => reply(routes, task, question, text),
  },
};

/** `bradk inbox`: lists what the caller may answer, or answers it. Returns the exit code. */
export function runInbox(url: string, words: string[], options: InboxOptions): Promise<number> {
  return runAction(ACTIONS, url, words, options);
}

type Reply = string | { approved: boolean; arguments?: unknown; reason?: string };

/**
 * Only a question's id shows that the person has seen it: the task may have asked another since they looked. So without
 * one this sends nothing, and shows the question with its id.
 */
async function reply(routes: Routes, taskId: string, questionId: string | undefined, resume: Reply): Promise<Shown> {
  const task = await routes.get(taskDetail, { path: ["tasks", taskId] }).catch((error) => {
    // An approver who comes too late may no longer see the task, but the answer's route tells them what happened.
    if (questionId === undefined || !BradkError.is(error, "not_found")) throw error;
  });
  const question = task?.question;
  if (question && question.id === (questionId ?? question.id) && !question.approval && typeof resume !== "string") {
    throw invalidInput(`This question is not an approval. Use answer: it asks "${oneLine(question.text)}"`);
  }
  if (questionId === undefined) {
    if (!question) throw new BradkError("not_waiting", `The task is ${task?.state}, and has no open question.`);
    const next = `Nothing was sent. To answer this question, run the command again with --question=${shellWord(question.id)}`;
    return {
      json: { task_id: taskId, sent: false, question },
      text: [...questionLines(question), "", next].join("\n"),
      exitCode: EXIT.waiting,
    };
  }
  const body = { question_id: questionId, resume };
  const taken = await routes.post(receipt, { path: ["tasks", taskId, "answer"], body });
  const done = typeof resume === "string" ? "Answered" : resume.approved ? "Approved" : "Refused";
  return { json: { ...taken, sent: true }, text: `${done}.` };
}
