import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { TestClient } from "@bradk/testing";
import type { Place } from "../rig/agent-spec.js";
import type { Rig } from "../rig/rig.js";
import type { Role } from "../rig/team.js";
import type { Call } from "../rig/world.js";
import { Audit } from "./audit.js";
import { seeThrough } from "./caller.js";
import { Cluster } from "./cluster.js";
import { Fleet, type Replica } from "./fleet.js";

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

/** Waits until `condition` holds, for at most `limitMs`. */
async function until(condition: () => unknown, limitMs: number): Promise<void> {
  for (const deadline = Date.now() + limitMs; !condition() && Date.now() < deadline; ) await delay(10);
}

/** Runs a supervisor and a worker through tasks and faults. The seed fixes the plan; the system decides the rest. */
export async function runChaos(plan: Plan, rig: Rig, log: (line: string) => void): Promise<Audit> {
  /** A number below `bound` that depends only on the seed and on what it is for. */
  const draw = (purpose: string, bound: number) =>
    createHash("sha256").update(`${plan.seed} ${purpose}`).digest().readUInt32BE() % bound;
  const audit = new Audit();
  rig.world.onHandover = (handover) => audit.handedOver(handover);
  let ambush: ((call: Call) => void) | undefined;
  rig.world.onCall = (call) => {
    audit.called(call);
    ambush?.(call);
    return delay(20 + draw(call.name, 400));
  };

  const cluster = plan.store === "postgres" ? new Cluster() : undefined;
  rig.defer(() => cluster?.remove());
  await cluster?.create();
  const startFleet = async (role: Role, worker?: string) => {
    const place: Place = cluster
      ? { type: "postgres", url: cluster.url, takeoverMs: plan.takeoverMs }
      : rig.place("sqlite");
    const fleet = new Fleet({
      role,
      place,
      worker,
      world: rig.world.url,
      logLevel: "warn",
      audit: { recovery: plan.recovery },
    });
    fleet.onServing = ({ name }) => log(`${name} is serving`);
    fleet.onExit = ({ name, agent }, served, end) => {
      if (served && end !== "SIGKILL")
        audit.report("crashed", `${name} ended with ${end}: ${agent.output.slice(-2000)}`);
      else if (!served && end !== "SIGKILL") log(`${name} could not start: ${agent.output.trim().split("\n").at(-1)}`);
    };
    rig.defer(() => fleet.close());
    await fleet.start(cluster ? 2 : 1);
    return fleet;
  };
  const workers = await startFleet("worker");
  const supervisors = await startFleet("supervisor", workers.balancer.url);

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
  /** Every third victim, or so, is caught in the middle of an approved action. */
  const victim = async (purpose: string): Promise<Replica> => {
    let caught: Replica | undefined;
    if (draw(`${purpose} ambush`, 3) === 0) {
      ambush = ({ kind, replica }) => {
        if (kind === "apply_config" && replica !== frozen?.name)
          caught = [...workers.serving].find(({ name }) => name === replica);
      };
      await until(() => caught, 5000);
      ambush = undefined;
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
  const client = new TestClient(supervisors.balancer.url);
  const giveUp = new AbortController();
  const callers: Promise<void>[] = [];
  let freezing: Promise<void> | undefined;
  let ended = 0;
  let endedAt = 0;
  for (const [round, kind] of kinds.entries()) {
    await until(() => workers.serving.size + supervisors.serving.size === (cluster ? 4 : 2), 60_000);
    await until(() => callers.length - ended <= OPEN_TASKS, 2 * plan.takeoverMs);
    while (callers.length < ((round + 1) * plan.tasks) / kinds.length) {
      const job = `job${callers.length}`;
      const tools = ["apply_config", "read_kpi apply_config", "apply_config read_kpi"][draw(`${job} tools`, 3)];
      const call = async () => {
        await delay(draw(`${job} start`, 1000));
        await seeThrough(client, `${job} ${tools}`, audit, giveUp.signal);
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
      log(`killing ${name}; ${audit.figures.completed} of ${callers.length} tasks have completed`);
      audit.killed(name);
      await agent.kill();
    }
  }
  await freezing;

  endedAt = Date.now();
  const watch = setInterval(() => Date.now() - endedAt > plan.patienceMs && giveUp.abort(), 250);
  await Promise.all(callers);
  clearInterval(watch);
  return audit;
}
