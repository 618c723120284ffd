// How cost grows with what an agent holds.
import { CONTENDERS } from "../contenders.js";
import { startDoubles } from "./doubles.js";
import { listing, messagesAtOnce, waitingTasks } from "./memory.js";
import { afterImages, growingLoop, largeMessage, longConversation, toolCalls } from "./writes.js";

const DURABLE = { on: ["sqlite", "postgres"], section: "Growth", columns: { sqlite: "SQLite", postgres: "Postgres" } };
const SMALL_HEAP = { section: "Under a 512 MB heap" };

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
export async function growth({ servers, cases, directory, nodeFlags }) {
  const lines = [];
  for (const name of cases) {
    const { take, on, section, columns, title } = CASES[name];
    for (const server of on.filter((each) => servers.includes(each))) {
      const began = performance.now();
      const taken = await linesOf(take, { store: CONTENDERS[server].store, directory, nodeFlags });
      lines.push(...taken.map((line) => ({ section, column: columns?.[server], title, ...line })));
      const seconds = ((performance.now() - began) / 1000).toFixed(0);
      console.error(`growth, ${name}, ${server}, in ${seconds} s: ${taken.map(({ result }) => result).join("; ")}`);
    }
  }
  return lines;
}
