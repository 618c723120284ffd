// The cases that measure what is written and stored. Each gives lines of a `title`, a `result` and any `must`.
import { createDatabase } from "../databases.js";
import { bytes, medians, times } from "../figures.js";
import { expectTask, startAgent } from "./agent-process.js";
import { digest, MB, pieceAt, randomText } from "./content.js";
import { answerAt, callsOf } from "./doubles.js";

const SHAPES = { list: "a list with a reducer", string: "a string", object: "an object" };

const milliseconds = (ms) => `${ms.toFixed(0)} ms`;

/** A line that compares two figures. With a `limit`, their ratio is held to it. */
function against(title, more, less, { unit = bytes, limit } = {}) {
  return {
    title,
    result: `${times(more / less)}: ${unit(more)} against ${unit(less)}`,
    must: limit && { [`at most ${limit}×`]: more / less <= limit },
  };
}

/** Returns a function that takes the next turn of one conversation. */
function conversation() {
  const contextId = crypto.randomUUID();
  let turn = 0;
  return async ({ client }, text) => expectTask(await client.send(text, { contextId }), "completed", answerAt(++turn));
}

function expectToolCalls({ doubles }, count) {
  if (doubles.toolCalls() !== count) throw new Error(`The agent made ${doubles.toolCalls()} of ${count} tool calls.`);
}

async function emptySize(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "instant");
  await agent.stop();
  return await database.size();
}

/** The size is taken after a clean stop. Another process then has to find all that the steps added. */
async function runLoop(setting, shape, steps) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using first = await startAgent(setting, database, shape);
  let task;
  const { written } = await first.cost(async () => {
    task = expectTask(await first.client.send(String(steps)), "input-required");
  });
  await first.stop();
  const size = await database.size();

  await using second = await startAgent(setting, database, shape);
  const whole = Array.from({ length: steps }, (_, step) => pieceAt(step)).join("");
  expectTask(await second.client.reply(task, "yes"), "completed", digest(whole));
  return { size, written };
}

export async function growingLoop(setting) {
  const empty = await emptySize(setting);
  const lines = [];
  for (const [shape, channel] of Object.entries(SHAPES)) {
    const few = await runLoop(setting, shape, 10);
    const many = await runLoop(setting, shape, 100);
    const title = `100 steps against 10, each adding 20 KB to ${channel}`;
    lines.push(
      against(`${title}: size`, many.size - empty, few.size - empty, { limit: 12 }),
      against(`${title}: written`, many.written, few.written),
    );
  }
  return lines;
}

/** One short task would end before SQLite copies its log to the main file, so the figure is the mean of ten. */
export async function toolCalls(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "agent");
  const few = await agent.cost(async () => {
    for (let task = 0; task < 10; task++) await conversation()(agent, callsOf("report", 10));
  });
  const many = await agent.cost(() => conversation()(agent, callsOf("report", 100)));
  expectToolCalls(setting, 200);
  return [against("100 tool calls against 10: written", many.written, few.written / 10, { limit: 15 })];
}

/** Each conversation has a process of its own, so that neither pays for the other's garbage. They take turns. */
export async function afterImages(setting) {
  await using stack = new AsyncDisposableStack();
  const sides = [];
  for (const tool of ["photo", "note"]) {
    const database = stack.use(await createDatabase(setting.store, setting.directory));
    const start = async () => stack.use(await startAgent(setting, database, "agent"));
    const side = { start, agent: await start(), say: conversation(), costs: [] };
    for (let turn = 0; turn < 10; turn++) await side.say(side.agent, callsOf(tool, 1));
    sides.push(side);
  }
  expectToolCalls(setting, 20);

  const hi = ({ agent, say }) => agent.cost(() => say(agent, "hi"));
  for (let round = 0; round < 9; round++) {
    for (const side of sides) side.costs.push(await hi(side));
  }
  for (const side of sides) {
    await side.agent.stop();
    side.agent = await side.start();
    side.restarted = await hi(side);
  }

  const compare = (title, [images, text], limit) => [
    against(`${title}: CPU`, images.cpuMs, text.cpuMs, { unit: milliseconds, limit }),
    against(`${title}: written`, images.written, text.written, { limit }),
  ];
  const usual = sides.map(({ costs }) => medians(costs));
  const restarted = sides.map((side) => side.restarted);
  return [
    ...compare('"hi" after ten 2 MB images against after ten small results', usual, 3),
    ...compare('The first such "hi" after a restart', restarted),
  ];
}

export async function longConversation(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "agent");
  const say = conversation();
  const marks = new Map([20, 200, 1000].map((turn) => [turn, []]));
  const writtenBy = [await agent.written()];
  for (let turn = 1; turn <= 1003; turn++) {
    const take = () => say(agent, randomText(`question ${turn}`, 200));
    const near = marks.get([...marks.keys()].find((mark) => Math.abs(turn - mark) <= 3));
    if (near) near.push(await agent.cost(take));
    else await take();
    writtenBy[turn] = await agent.written();
  }

  const costs = [...marks.values()].map(medians);
  const series = (figure, unit) => costs.map((cost) => unit(cost[figure])).join(", ");
  const growth = costs.at(-1).written / costs[0].written;
  return [
    { title: "Turns 20, 200 and 1,000: time", result: series("ms", milliseconds) },
    { title: "Turns 20, 200 and 1,000: CPU", result: series("cpuMs", milliseconds) },
    {
      title: "Turns 20, 200 and 1,000: written",
      result: series("written", bytes),
      must: { "turn 1,000 at most 2× turn 20": growth <= 2 },
    },
    // A median would hide a store that writes the whole conversation now and then.
    against(
      "Turns 801 to 1,000 against 1 to 200: written",
      writtenBy[1000] - writtenBy[800],
      writtenBy[200] - writtenBy[0],
    ),
  ];
}

export async function largeMessage(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "twenty steps");
  const message = randomText("message", 5 * MB);
  const { written } = await agent.cost(async () => {
    expectTask(await agent.client.send(message), "completed", digest(message));
  });
  return [against("A 5 MB message, then 20 steps: written against its size", written, message.length, { limit: 6 })];
}
