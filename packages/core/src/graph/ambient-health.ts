import { type HealthBoard, healthOf, PROCESS_BOARD } from "../net/health-board.js";
import { activeRun } from "../run/current-run.js";
import { setupScope } from "./setup-scope.js";

/** The board of the agent whose `setup()` or task is running, or else the process's own. */
export function ambientHealth(): HealthBoard {
  const settings = activeRun()?.run.agent.settings ?? setupScope()?.settings;
  return settings ? healthOf(settings) : PROCESS_BOARD;
}
