import { hookTools } from "../human/tool-hooks.js";
import { keepHandler, passControlFlow } from "../langgraph/hooks.js";
import { checkLibraries } from "../langgraph/self-check.js";
import { takeShortcuts } from "../langgraph/shortcuts.js";
import { activeRun } from "../run/current-run.js";
import { hookGraphs } from "../run/graph-hooks.js";
import { hookModels } from "../run/model-hooks.js";

/** Installs bradk's hooks on LangGraph and LangChain, and checks that their versions work as bradk needs. */
export async function prepareLibraries(): Promise<void> {
  hookGraphs();
  hookModels();
  hookTools();
  keepHandler(() => activeRun()?.run.observer);
  passControlFlow(() => activeRun() !== undefined);
  takeShortcuts();
  await checkLibraries();
}
