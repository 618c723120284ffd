import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import {
  chosenPort,
  inStartOrder,
  inStopOrder,
  type Team,
  type TeamMember,
  teamVariable,
  tokensOf,
} from "@bradk/a2a-server/team";
import type { Environment } from "@bradk/core";
import { messageOf, unlessAborted } from "@bradk/core/spi";
import { freePorts } from "../process/ports.js";
import type { Subprocess } from "../process/subprocess.js";
import { spawnMember } from "../team/member-process.js";
import { withSavedTokens } from "../team/saved-tokens.js";
import { DEV_MODE, environmentOf, teamIn } from "../team/team-environment.js";
import { readable, teamLog } from "../team/team-log.js";
import { printable } from "../terminal.js";
import type { AgentRelay } from "./agent-relay.js";
import { GRACE_MS, watchSources } from "./watch-sources.js";

const RESTART_AFTER_MS = 1000;
/** A member that ends more often than this in a minute waits for a save. */
const MAX_CRASHES = 3;
const ON_SAVE = "It starts again when you save a file.";

/** Runs a team on loopback in dev mode. A member that crashes is started again, and so are all when a file changes. */
export class ReloadingTeam {
  #ports = new Map<string, number>();
  /** Ends the current run, which lasts from one save to the next. */
  #ending = new AbortController();
  #runs = Promise.resolve();

  /** With `headers`, the page acts as that one caller, and not as the team's. */
  constructor(
    private readonly directory: string,
    private readonly relay: AgentRelay,
    private readonly headers: Record<string, string> = {},
  ) {}

  /** Returns what stops the team. */
  async start(): Promise<() => Promise<void>> {
    // Before the watch, which would take the new tokens for an edit.
    await withSavedTokens(await teamIn(this.directory));
    const unwatch = await watchSources(this.directory, (file) => {
      console.log(printable(`${file} changed. Restarting the team…`));
      this.#restart();
    });
    this.#restart();
    return async () => {
      await unwatch();
      this.#ending.abort();
      await this.#runs;
    };
  }

  #restart(): void {
    this.#ending.abort();
    this.#ending = new AbortController();
    const { signal } = this.#ending;
    this.relay.restarting();
    this.#runs = this.#runs.then(() =>
      this.#run(signal).catch((error) => {
        if (!signal.aborted) this.#report(`${messageOf(error)}\nThe team has not started. ${ON_SAVE}`, "");
      }),
    );
  }

  /** `output` has been printed already, so only the page gets it. Without it, the page is told nothing. */
  #report(problem: string, output?: string): void {
    console.error(printable(problem));
    if (output !== undefined) this.relay.stopped(`${output}\n\n${problem}`.trim());
  }

  async #run(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const ended = once(signal, "abort");
    const team = await teamIn(this.directory);
    const env = { ...(await withSavedTokens(team)), ...DEV_MODE };
    await this.#choosePorts(team, env);
    const children = new Map<string, Subprocess>();
    const onLine = teamLog(team);

    /** Resolves once the member is ready, and goes on watching it. */
    const keepRunning = async (member: TeamMember, crashes: number[] = []): Promise<void> => {
      signal.throwIfAborted();
      const { name } = member;
      const isEntry = name === team.entry;
      const { child, ready } = spawnMember(team, member, environmentOf(team, name, env, this.#ports), onLine);
      const output = () => readable(child.output);
      children.set(name, child);
      if (!(await unlessAborted(ready, signal))) {
        // When a worker fails to come back, the entry agent is still there for the page.
        const isNews = isEntry || crashes.length === 0;
        this.#report(`${name} did not start (${child.ending}). ${ON_SAVE}`, isNews ? output() : undefined);
        throw REPORTED;
      }
      if (isEntry) this.#showEntry(team, env);
      const recover = async () => {
        await unlessAborted(child.closed, signal);
        const recent = [...crashes.filter((time) => time > Date.now() - 60_000), Date.now()];
        const next = recent.length > MAX_CRASHES ? ON_SAVE : "Starting it again…";
        this.#report(`${name} has stopped (${child.ending}). ${next}`, isEntry ? output() : undefined);
        if (next === ON_SAVE) return;
        await delay(RESTART_AFTER_MS, undefined, { signal });
        await keepRunning(member, recent);
      };
      recover().catch(reportOther);
    };
    const reportOther = (error: unknown) => {
      if (error !== REPORTED && !signal.aborted) this.#report(`${messageOf(error)} ${ON_SAVE}`, "");
    };

    await inStartOrder(team, keepRunning).then(() => console.log("The team is ready."), reportOther);
    await ended;
    await inStopOrder(team, async ({ name }) => children.get(name)?.stop(GRACE_MS));
  }

  /** A member keeps its port from one run to the next, unless a variable now gives another. */
  async #choosePorts(team: Team, env: Environment): Promise<void> {
    const choices = team.members.map(({ name, port }) => {
      const given = chosenPort(team, name, env);
      const setting = given?.variable ?? teamVariable(team, name, "PORT");
      const usual = this.#ports.get(name) ?? given?.port ?? port;
      return [name, { chosen: given?.port || undefined, usual, setting }] as const;
    });
    this.#ports = await freePorts(new Map(choices));
  }

  #showEntry(team: Team, env: Environment): void {
    const tokens = tokensOf(team, env);
    const [first, ...others] = Object.entries(this.headers.authorization ? {} : team.callers).map(([name, roles]) => ({
      roles,
      headers: { ...this.headers, authorization: `Bearer ${tokens[name]}` },
    }));
    this.relay.moveTo(`http://127.0.0.1:${this.#ports.get(team.entry)}`, first?.headers ?? this.headers, others);
    this.relay.starting();
  }
}

/** Thrown for a failed start that has been reported, so that those who need the member do not start. */
const REPORTED = new Error("The member did not start.");
