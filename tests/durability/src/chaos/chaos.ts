import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { TestClient } from "@bradk/testing";
import type { Place } from "../rig/agent-spec.js";
import type { Rig } from "../rig/rig.js";
import type { Role } from "../rig/team.js";
import { WAITS } from "../rig/waits.js";
import { Audit } from "./audit.js";
import { type Errand, type Scene, seeThrough } from "./caller.js";
import { Cluster } from "./cluster.js";
import { sendEvents } from "./event-sender.js";
import { Fleet, type Replica } from "./fleet.js";
import { JOBS, SCHEDULE } from "./jobs.js";
import { until } from "./patience.js";
import { ScheduleWatcher } from "./schedule-watcher.js";

/** What a chaos run does. */
export interface Plan {
  store: "postgres" | "sqlite";
  seed: string;
  tasks: number;
  kills: number;
  takeoverMs: number;
  recovery: boolean;
  /** Once the faults are over, open tasks count as lost when none has ended for this long. */
  patienceMs: number;
}

/** A round waits for the open tasks to fall to this many, so that tasks in every stage meet the faults. */
const OPEN_TASKS = 40;

/** What a victim may be caught in. `event` is taking one, or passing it on. The rest are the worker's tools. */
const AMBUSHES = [["apply_config"], ["read_kpi", ...Object.keys(WAITS)], ["event"]];

/** Runs a supervisor and a worker through tasks and faults. The seed fixes the plan; the system decides the rest. */
export async function runChaos(plan: Plan, rig: Rig, log: (line: string) => void): Promise<Audit> {
  /** A number below `bound` that depends only on the seed and on what it is for. */
  const draw = (purpose: string, bound: number) =>
    createHash("sha256").update(`${plan.seed} ${purpose}`).digest().readUInt32BE() % bound;
  const audit = new Audit();
  rig.world.onHandover = (handover) => audit.handedOver(handover);

  const cluster = plan.store === "postgres" ? new Cluster() : undefined;
  rig.defer(() => cluster?.remove());
  await cluster?.create();
  const fleetOf = async (role: Role, worker?: string) => {
    const place: Place = cluster
      ? { type: "postgres", url: cluster.url, takeoverMs: plan.takeoverMs }
      : rig.place("sqlite");
    const fleet = new Fleet({
      role,
      place,
      worker,
      world: rig.world.url,
      logLevel: "warn",
      waits: true,
      config: { schedules: [SCHEDULE] },
      audit: { recovery: plan.recovery },
    });
    fleet.onServing = ({ name }) => log(`${name} is serving`);
    fleet.onExit = ({ name, agent }, served, end) => {
      if (served && end !== "SIGKILL")
        audit.report("crashed", `${name} ended with ${end}: ${agent.output.slice(-2000)}`);
      else if (!served && end !== "SIGKILL") log(`${name} could not start: ${agent.output.trim().split("\n").at(-1)}`);
    };
    rig.defer(() => fleet.close());
    await fleet.balancer.start();
    return fleet;
  };
  const workers = await fleetOf("worker");
  const supervisors = await fleetOf("supervisor", workers.balancer.url);

  const giveUp = new AbortController();
  rig.defer(() => giveUp.abort());
  const clients = {
    worker: new TestClient(workers.balancer.url),
    supervisor: new TestClient(supervisors.balancer.url),
  };
  const scene: Scene = { clients, audit, giveUp: giveUp.signal };
  const schedules = [new ScheduleWatcher(scene, "worker"), new ScheduleWatcher(scene, "supervisor")];
  rig.world.onStart = (start) => {
    for (const watcher of [audit, ...schedules]) watcher.started(start);
  };
  let ambush: ((kind: string, replicas: Replica[]) => void) | undefined;
  rig.world.onCall = (call) => {
    audit.called(call);
    const caller = [...workers.serving].filter(({ name }) => name === call.replica);
    ambush?.(call.kind, caller);
    return delay(20 + draw(call.name, 400));
  };
  for (const fleet of [workers, supervisors]) await fleet.start(cluster ? 2 : 1);

  let frozen: Replica | undefined;
  const pick = async (purpose: string): Promise<Replica> => {
    const fleet = draw(`${purpose} fleet`, 2) ? workers : supervisors;
    for (const deadline = Date.now() + 120_000; Date.now() < deadline; await delay(50)) {
      const replicas = [...fleet.serving].filter((replica) => replica !== frozen);
      const replica = replicas[draw(`${purpose} replica`, replicas.length)];
      if (replica) return replica;
    }
    throw new Error("No replica came back.");
  };
  /** Each of the ambushes catches a quarter of the victims, or so. */
  const victim = async (purpose: string): Promise<Replica> => {
    let caught: Replica | undefined;
    const kinds = AMBUSHES[draw(`${purpose} ambush`, AMBUSHES.length + 1)];
    if (kinds) {
      ambush = (kind, replicas) => {
        const awake = replicas.filter((replica) => replica !== frozen);
        if (kinds.includes(kind)) caught ??= awake[draw(`${purpose} replica`, awake.length)];
      };
      await until(() => caught, 3000);
      ambush = undefined;
      if (caught && kinds.includes("event")) await delay(draw(`${purpose} lag`, 60));
    }
    return caught ?? pick(purpose);
  };
  const freeze = async (replica: Replica) => {
    log(`freezing ${replica.name}`);
    frozen = replica;
    replica.agent.child.kill("SIGSTOP");
    await delay(2 * plan.takeoverMs);
    audit.woken(replica.name);
    replica.agent.child.kill("SIGCONT");
    log(`${replica.name} is awake`);
    await delay(2000); // so that it gets to try its writes before it can be killed
    frozen = undefined;
  };
  const restartDatabase = async () => {
    if (!cluster) return;
    log("crashing Postgres");
    await cluster.crash();
    await delay(plan.takeoverMs + 1000);
    await cluster.start();
    audit.databaseWasDown();
    log("Postgres is back");
  };

  // Each round starts its share of the tasks, and strikes while they run.
  const kinds = Array<"kill" | "freeze" | "database">(plan.kills).fill("kill");
  kinds.splice(draw("freeze", Math.ceil(plan.kills / 2)), 0, "freeze");
  if (cluster) kinds.splice(kinds.length - draw("database", Math.ceil(plan.kills / 2)), 0, "database");
  const callers: Promise<void>[] = [];
  let freezing: Promise<void> | undefined;
  let ended = 0;
  let endedAt = 0;
  for (const [round, kind] of kinds.entries()) {
    await until(() => workers.serving.size + supervisors.serving.size === (cluster ? 4 : 2), 60_000);
    await until(() => callers.length - ended <= OPEN_TASKS, 2 * plan.takeoverMs);
    while (callers.length < ((round + 1) * plan.tasks) / kinds.length) {
      const job = `job${callers.length}`;
      const errand: Errand = { message: `${job} ${JOBS[draw(`${job} tools`, JOBS.length)]}`, role: "supervisor" };
      const to = draw(`${job} addressee`, 3) ? "supervisor" : "worker";
      const onSend = () => ambush?.("event", [...(to === "worker" ? workers : supervisors).serving]);
      const sending = { to, isEarly: draw(`${job} early`, 2) === 0, onSend } as const;
      const call = async () => {
        await delay(draw(`${job} start`, 1000));
        await Promise.all([seeThrough(scene, errand), sendEvents(scene, errand, sending)]);
        ended++;
        endedAt = Date.now();
      };
      callers.push(call());
    }
    await delay(300 + draw(`${round} wait`, 2000));
    if (kind === "database") await restartDatabase();
    else if (kind === "freeze") freezing = freeze(await victim(`${round}`));
    else {
      const { name, agent } = await victim(`${round}`);
      log(`killing ${name}; ${ended} of ${callers.length} tasks have ended`);
      audit.killed(name);
      await agent.kill();
    }
  }
  await freezing;

  endedAt = Date.now();
  const watch = setInterval(() => Date.now() - endedAt > plan.patienceMs && giveUp.abort(), 250);
  await Promise.all([...callers, ...schedules.map((schedule) => schedule.close())]);
  clearInterval(watch);
  return audit;
}
