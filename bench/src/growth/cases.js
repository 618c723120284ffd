// How cost grows with what an agent holds.
import { CONTENDERS } from "../contenders.js";
import { startDoubles } from "./doubles.js";
import { listing, messagesAtOnce, waitingTasks } from "./memory.js";
import { inboxPage, quietCaller } from "./roles.js";
import { idleSleepers, timers } from "./sleepers.js";
import { timelineCost } from "./timeline.js";
import { afterImages, growingLoop, largeMessage, longConversation, toolCalls } from "./writes.js";

const DURABLE = { on: ["sqlite", "postgres"], section: "Growth", columns: { sqlite: "SQLite", postgres: "Postgres" } };
const SMALL_HEAP = { section: "Under a 512 MB heap" };
const OPEN_TASKS = {
  on: DURABLE.on,
  section: "Timelines, queues and waits",
  columns: { ...DURABLE.columns, bradk: "Memory" },
};

/** `title` is for a line that has none of its own, and for a case that fails. */
export const CASES = {
  loop: { ...DURABLE, take: growingLoop, title: "A loop that adds 20 KB a step" },
  tools: { ...DURABLE, take: toolCalls, title: "100 tool calls against 10" },
  images: { ...DURABLE, take: afterImages, title: '"hi" after ten 2 MB images' },
  turns: { ...DURABLE, take: longConversation, title: "1,000 turns" },
  message: { ...DURABLE, take: largeMessage, title: "A 5 MB message, then 20 steps" },
  list: { ...DURABLE, take: listing, title: "`ListTasks` over 60 tasks of 9.5 MB: growth of peak RSS" },
  waiting: { ...SMALL_HEAP, on: ["bradk"], take: waitingTasks, title: "In memory, 100 waiting tasks of 5 MB" },
  flood: { ...SMALL_HEAP, on: ["sqlite"], take: messagesAtOnce, title: "On SQLite, 100 messages of 5 MB at once" },
  timeline: { ...OPEN_TASKS, take: timelineCost, title: "CPU per task with the timeline against without" },
  fairness: {
    ...OPEN_TASKS,
    take: quietCaller,
    title: "A task behind another caller's flood against behind its own caller's",
  },
  inbox: {
    ...OPEN_TASKS,
    on: [...DURABLE.on, "bradk"],
    take: inboxPage,
    title: "A page of the inbox with 10,000 waiting tasks against 100",
  },
  // These come last, since they keep their agents until the end.
  idle: { ...OPEN_TASKS, take: idleSleepers, title: "10,000 sleeping tasks against 100" },
  timers: { ...OPEN_TASKS, take: timers, title: "Timers, while 10,000 tasks sleep" },
};

/** A case that fails is a result, since the death of the agent is one of the things that the cases look for. */
async function linesOf(take, setting) {
  await using doubles = await startDoubles();
  try {
    return await take({ ...setting, doubles });
  } catch (error) {
    console.error(error);
    return [{ result: `Failed: ${error.message.split("\n")[0]}`, must: { "runs to its end": false } }];
  }
}

/** Takes each of `cases` once on each of its servers, and returns all their lines. */
export async function growth({ servers, cases, directory, nodeFlags, start }) {
  await using kept = new AsyncDisposableStack();
  const lines = [];
  for (const name of Object.keys(CASES).filter((each) => cases.includes(each))) {
    const { take, on, section, columns, title } = CASES[name];
    for (const server of on.filter((each) => servers.includes(each))) {
      const began = performance.now();
      const setting = { store: CONTENDERS[server].store, directory, nodeFlags, kept };
      const taken = await linesOf(take, { ...setting, start: (flags) => start(server, flags) });
      lines.push(...taken.map((line) => ({ section, column: columns?.[server], title, ...line })));
      const seconds = ((performance.now() - began) / 1000).toFixed(0);
      console.error(`growth, ${name}, ${server}, in ${seconds} s: ${taken.map(({ result }) => result).join("; ")}`);
    }
  }
  return lines;
}
