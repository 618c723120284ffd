import type { Connector, Environment, Logger, ServableGraph } from "@bradk/core";
import type { TeamAgent } from "@bradk/core/runtime";
import type { Store } from "@bradk/core/spi";
import type { Authenticate } from "../http/auth.js";
import type { OnQuestion } from "../push/question-sender.js";

/** Where an agent's settings come from. Each has a default, which is a file in `directory`. */
export interface ProjectOptions {
  /** The folder of .env, agent.json and config.yaml. The default is the working directory. */
  directory?: string;
  /** Stands in for `process.env`. With it, .env is read only if `directory` is given too, and changes nothing global. */
  env?: Environment;
  /** The agent card, or the path of its file. */
  card?: string | object;
  /** The keys of config.yaml as an object, or the path of its file. */
  config?: string | object;
  /** The default is pino, at `LOG_LEVEL`. Secrets are removed from what it is given. */
  logger?: Logger;
  /** Tried before the built-in ones. */
  connectors?: readonly Connector[];
  /** Makes this an agent of a team. It reads the team's .env, unless `isolated` makes `env` its whole environment. */
  member?: TeamAgent & { isolated?: boolean };
}

/** Options of an `AgentApplication`. */
export interface AgentApplicationOptions extends ProjectOptions {
  graph: ServableGraph;
  /** Keeps the tasks, in place of the one that `persistence` names. The application opens and closes it. */
  store?: Store;
  /** Your own auth, tried after the config's. */
  authenticate?: Authenticate;
  /** Hears of each question at least once, to tell a chat room or a pager. */
  onQuestion?: OnQuestion;
  /** The card that authenticated callers can ask for, or the path of its file. The default is agent.extended.json. */
  extendedCard?: string | object;
}
