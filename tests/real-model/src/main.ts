import { appendFile, mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { BradkError } from "@bradk/core";
import { ChatModelClient, ChatModelClientConfig } from "@bradk/llm";
import { TestClient } from "@bradk/testing";
import { startTeam } from "network-team";
import { type Exchange, startRecorder } from "./recorder.js";
import { startRngAgent } from "./rng-process.js";
import { RNG_QUERIES } from "./rng-queries.js";
import { CELLS, TEAM_QUERIES } from "./team-queries.js";
import { type Trial, tryRng, tryTeam } from "./trials.js";
import { OUTCOMES, type Verdict } from "./verdict.js";

/** Longer than the agents' `task-timeout`, which ends a task however slow its model is. */
const HUNG_AFTER_MS = 960_000;
const COUNT = RNG_QUERIES.length + TEAM_QUERIES.length;

function stop(message: string): never {
  console.error(`${message}\nUsage: MODEL=openai:NAME BASE_URL=http://127.0.0.1:8080/v1 npm run test:real-model [N…]`);
  process.exit(2);
}

/** The configured model, once it has answered, so that a server that is down does not count against it. */
async function workingModel() {
  try {
    const config = ChatModelClientConfig.fromEnv();
    if (config.provider !== "openai" || !config.baseUrl) stop("This command needs the openai provider and BASE_URL.");
    for await (const _ of new ChatModelClient({ chatModelConfig: config }).stream("Say hello.")) break;
    return { name: config.model, baseUrl: config.baseUrl, key: config.apiKey ?? "not-needed" };
  } catch (error) {
    if (BradkError.is(error)) stop(error.message);
    throw error;
  }
}

const only = process.argv.slice(2).map(Number);
if (!only.every((n) => Number.isInteger(n) && n >= 1 && n <= COUNT)) stop(`Queries are numbered 1 to ${COUNT}.`);
const model = await workingModel();
const recorder = await startRecorder(model.baseUrl);
const env = {
  MODEL: model.name,
  MODEL_PROVIDER: "openai",
  BASE_URL: recorder.baseUrl,
  OPENAI_API_KEY: model.key,
  LOG_LEVEL: "fatal",
};
const [rng, team] = await Promise.all([startRngAgent(env), startTeam({ ...env, CELLS })]);
const transcript = join(await mkdtemp(join(tmpdir(), "bradk-real-model-")), "transcript.jsonl");
console.log(`Running ${model.name}. Every model call is kept in ${transcript}`);

const queries = [
  ...RNG_QUERIES.map((query) => ({ ...query, url: rng.url, run: (trial: Trial) => tryRng(rng.url, query, trial) })),
  ...TEAM_QUERIES.map((query) => ({
    ...query,
    url: team.urls.supervisor,
    run: (trial: Trial) => tryTeam(team, query, trial),
  })),
];
const verdicts: Verdict[] = [];
for (const [index, { text, url, run }] of queries.entries()) {
  if (only.length > 0 && !only.includes(index + 1)) continue;
  console.log(`\n[${index + 1}/${COUNT}] ${text}`);
  const started = Date.now();
  const exchanges: Exchange[] = [];
  let last = { id: "", text: "", statusText: "" };
  const trial: Trial = {
    signal: AbortSignal.timeout(HUNG_AFTER_MS),
    exchanges() {
      exchanges.push(...recorder.take());
      return exchanges;
    },
    onEvent(task) {
      if (task.statusText !== last.statusText && task.state !== "completed") console.log(`  · ${task.statusText}`);
      last = task;
    },
  };
  const verdict = await run(trial).catch(async (error): Promise<Verdict> => {
    // The task must not hold the model during the next query. It may be gone, with its agent.
    await new TestClient(url).cancel(last.id).catch(() => {});
    return { outcome: "kit fault", reason: String(error) };
  });
  verdicts.push(verdict);
  const seconds = Math.round((Date.now() - started) / 1000);
  const record = { query: text, ...verdict, answer: last.text, seconds, exchanges: trial.exchanges() };
  await appendFile(transcript, `${JSON.stringify(record)}\n`);
  if (last.text) console.log(`  > ${JSON.stringify(last.text.slice(0, 300))}`);
  console.log(`  ${verdict.outcome} in ${seconds} s${verdict.reason ? `: ${verdict.reason}` : ""}`);
}
await Promise.all([rng.close(), team.close()]);
recorder.close();

const count = (wanted: string) => verdicts.filter(({ outcome }) => outcome === wanted).length;
console.log(`\nPass rate: ${Math.round((100 * count("pass")) / verdicts.length)}% of ${verdicts.length} queries`);
for (const outcome of OUTCOMES) console.log(`  ${outcome.padEnd(14)}${count(outcome)}`);
process.exitCode = count("kit fault") > 0 ? 1 : 0;
