// The cases with several callers: an inbox, and a flood from one of them.
import { TestClient } from "../../../packages/testing/dist/index.js";
import { createDatabase } from "../databases.js";
import { medians, times, withSpread } from "../figures.js";
import { expectTask, startAgent } from "./agent-process.js";
import { each, read, readAll } from "./callers.js";
import { digest } from "./content.js";

const TOKENS = { engineer: "token-of-the-engineer", lead: "token-of-the-lead" };
const auth = { tokens: TOKENS, roles: { approver: ["lead"] } };
const PAGE = 50;
const FLOOD = 200;

const clientOf = ({ origin }, name) => new TestClient(origin, { token: TOKENS[name] });

async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

async function withQuestions(setting, stack, count) {
  const database = stack.use(await createDatabase(setting.store, setting.directory));
  // The memory store holds 5,000 tasks by default.
  const config = { auth, persistence: { ...database.persistence, maxTasks: 20_000 } };
  const agent = stack.use(await startAgent(setting, database, "asking a role", { config }));
  const engineer = clientOf(agent, "engineer");
  await each(count, async () => expectTask(await engineer.send("Change it"), "input-required"));
  const { length } = await readAll(agent, "inbox?limit=100", TOKENS.lead);
  if (length !== count) throw new Error(`The inbox lists ${length} of ${count} questions.`);
  return agent;
}

async function firstPage(agent) {
  const { items } = await read(agent, "inbox", TOKENS.lead);
  if (items.length !== PAGE) throw new Error(`A page of the inbox has ${items.length} questions.`);
}

export async function inboxPage(setting) {
  await using stack = new AsyncDisposableStack();
  const many = await withQuestions(setting, stack, 10_000);
  const few = await withQuestions(setting, stack, 100);
  const round = async (pairs) => {
    const taken = [];
    while (taken.length < pairs)
      taken.push({ many: await timed(() => firstPage(many)), few: await timed(() => firstPage(few)) });
    return medians(taken);
  };
  await round(200);
  const rounds = [];
  while (rounds.length < 5) rounds.push(await round(50));
  const ratios = rounds.map(({ many, few }) => many / few);
  const ms = medians(rounds);
  return [
    {
      result: `${withSpread(ratios, times)}: ${ms.many.toFixed(1)} ms against ${ms.few.toFixed(1)} ms`,
      must: { "at most 1.2×": medians(ratios) <= 1.2 },
    },
  ];
}

export async function quietCaller(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  const config = { auth, limits: { maxRunningTasks: 10 } };
  await using agent = await startAgent(setting, database, "brief", { config });
  const [quiet, other] = [clientOf(agent, "lead"), clientOf(agent, "engineer")];
  const oneTask = () => timed(async () => expectTask(await quiet.send("quiet"), "completed", digest("quiet")));
  const behindFloodOf = async (flooder) => {
    const flood = await each(FLOOD, () => flooder.send("flood", { blocking: false }));
    const ms = await oneTask();
    await flooder.waitFor(flood.at(-1).id, "completed");
    await each(FLOOD, (index) => flooder.waitFor(flood[index].id, "completed"));
    return ms;
  };
  const rounds = [];
  while (rounds.length < 3)
    rounds.push({ other: await behindFloodOf(other), own: await behindFloodOf(quiet), none: await oneTask() });
  const ratios = rounds.map(({ other, own }) => other / own);
  const ms = (which) => `${medians(rounds)[which].toFixed(0)} ms`;
  return [
    {
      result: `${withSpread(ratios, times)}: ${ms("other")} against ${ms("own")}, and ${ms("none")} with no flood`,
      must: { "at most 0.25×": medians(ratios) <= 0.25 },
    },
  ];
}
