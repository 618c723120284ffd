import { connectA2A } from "@bradk/a2a-client";
import { BradkError } from "@bradk/core";
import { exactJson } from "../exact-json.js";
import { invalidInput } from "../invalid-input.js";
import { oneLine } from "../terminal.js";
import { type Action, runAction } from "./actions.js";
import { type SaveOptions, saveTask } from "./save-task.js";
import { taskPage, taskTable } from "./views.js";
import { receipt, taskDetail, taskSummary, timeline } from "./wire.js";

/** Options of `bradk tasks`. */
export interface TasksOptions extends SaveOptions {
  state?: string;
  caller?: string;
  limit?: number;
  key?: string;
}

const ACTIONS: Record<string, Action<TasksOptions>> = {
  list: {
    takes: [],
    options: ["state", "caller", "limit"],
    async run(routes, _args, { state, caller, limit }) {
      const items = await routes.list(taskSummary, { path: ["tasks"], query: { state, caller } }, limit);
      return { json: { items }, text: taskTable(items) };
    },
  },
  show: {
    takes: ["TASK"],
    options: [],
    async run(routes, [id = ""]) {
      const task = await routes.get(taskDetail, { path: ["tasks", id] });
      const history = await routes.get(timeline, { path: ["tasks", id, "timeline"] });
      return { json: { ...task, timeline: history }, text: taskPage(task, history) };
    },
  },
  retry: {
    takes: ["TASK"],
    options: [],
    async run(routes, [id = ""]) {
      const json = await routes.post(receipt, { path: ["tasks", id, "retry"], body: {} });
      return { json, text: `It goes on as the task ${oneLine(json.task_id)}` };
    },
  },
  cancel: {
    takes: ["TASK"],
    options: [],
    async run(routes, [id = ""]) {
      // First, since A2A's client reports a cancel that was refused only as the task's state.
      const { state: before, may } = await routes.get(taskDetail, { path: ["tasks", id] });
      const agent = await connectA2A(routes.url, { headers: routes.headers });
      const state = may?.cancel === false ? before : (await agent.cancel(id))?.state;
      if (state === "canceled") return { json: { task_id: id, state }, text: "Canceled." };
      const rule = "Only an open task can be canceled, by its own caller or an operator.";
      throw new BradkError("not_cancelable", `The task is ${state ?? "gone"}. ${rule}`);
    },
  },
  event: {
    takes: ["TASK", "NAME", "[JSON]"],
    options: ["key"],
    async run(routes, [id = "", name = "", data], { key }) {
      if (key !== undefined && !/^[\x20-\x7e]+$/.test(key)) throw invalidInput("--key takes printable ASCII only.");
      const body = data === undefined ? undefined : exactJson("The event's data", data);
      const headers = key === undefined ? undefined : { "idempotency-key": key };
      return {
        json: await routes.post(receipt, { path: ["tasks", id, "events", name], body, headers }),
        text: "Sent.",
      };
    },
  },
  save: {
    takes: ["TASK"],
    options: ["cassette", "case", "secret"],
    run: (routes, [id = ""], options) => saveTask(routes, id, options),
  },
};

/** `bradk tasks`: lists an agent's tasks, or acts on one. Returns the exit code. */
export function runTasks(url: string, words: string[], options: TasksOptions): Promise<number> {
  return runAction(ACTIONS, url, words, options);
}
