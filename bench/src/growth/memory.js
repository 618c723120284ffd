// The cases that measure memory. Each gives lines of a `title`, a `result` and any `must`.
import { createDatabase } from "../databases.js";
import { expectTask, startAgent } from "./agent-process.js";
import { digest, MB, randomText } from "./content.js";

const SMALL_HEAP = { flags: ["--max-old-space-size=512"] };

/** Sends a new message of `length` characters. `task` is missing if it was refused with 503. */
async function offer({ client }, seed, length) {
  const message = randomText(`message ${seed}`, length);
  const answer = digest(message);
  try {
    // The task holds the message, which a hundred callers need not keep.
    return { task: { ...(await client.send(message)), raw: undefined }, answer };
  } catch (error) {
    if (error.status === 503) return {};
    throw error;
  }
}

export async function listing(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using writer = await startAgent(setting, database, "instant");
  const unlisted = new Set();
  for (let count = 0; count < 60; count++) {
    const message = randomText(`message ${count}`, 9.5 * MB);
    unlisted.add(expectTask(await writer.client.send(message), "completed", digest(message)).id);
  }
  await writer.stop();

  await using agent = await startAgent(setting, database, "instant");
  const before = await agent.usage();
  let pages = 0;
  await agent.surviving(async () => {
    let pageToken;
    do {
      const { tasks = [], nextPageToken } = await agent.client.rpc("ListTasks", { pageToken });
      if (tasks.length === 0 && nextPageToken) throw new Error("ListTasks gave an empty page that is not the last.");
      for (const { id } of tasks) if (!unlisted.delete(id)) throw new Error(`ListTasks gave task ${id} twice.`);
      pageToken = nextPageToken;
      pages++;
    } while (pageToken);
  });
  if (unlisted.size > 0) throw new Error(`ListTasks left out ${unlisted.size} of 60 tasks.`);
  const grownMb = (await agent.usage()).peakRssMb - before.rssMb;
  return [
    {
      result: `${grownMb.toFixed(0)} MB, over ${pages} ${pages === 1 ? "page" : "pages"}`,
      must: { "under 50 MB": grownMb < 50 },
    },
  ];
}

async function outcome(agent, accepted, fate) {
  const { peakRssMb } = await agent.usage();
  return `${accepted} ${fate}, ${100 - accepted} refused with 503; peak RSS ${peakRssMb.toFixed(0)} MB`;
}

export async function waitingTasks(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "asking", SMALL_HEAP);
  const waiting = [];
  await agent.surviving(async () => {
    for (let count = 0; count < 100; count++) {
      const { task, answer } = await offer(agent, count, 5 * MB);
      if (task) waiting.push({ task: expectTask(task, "input-required"), answer });
    }
    for (const { task, answer } of waiting) expectTask(await agent.client.reply(task, "yes"), "completed", answer);
  });
  return [
    {
      result: await outcome(agent, waiting.length, "accepted and then answered"),
      must: { "some are accepted": waiting.length > 0, "the rest get 503": waiting.length < 100 },
    },
  ];
}

export async function messagesAtOnce(setting) {
  await using database = await createDatabase(setting.store, setting.directory);
  await using agent = await startAgent(setting, database, "slow", SMALL_HEAP);
  const offers = await agent.surviving(() =>
    Promise.all(Array.from({ length: 100 }, (_, count) => offer(agent, count, 5 * MB))),
  );
  const accepted = offers.filter(({ task }) => task);
  for (const { task, answer } of accepted) expectTask(task, "completed", answer);
  return [
    {
      result: await outcome(agent, accepted.length, "completed"),
      must: { "some complete, and the rest get 503": accepted.length > 0 },
    },
  ];
}
