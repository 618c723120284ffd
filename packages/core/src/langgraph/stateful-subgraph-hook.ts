import type { RunnableConfig } from "@langchain/core/runnables";
import { Pregel } from "@langchain/langgraph/pregel";
import { digest } from "../digest.js";
import { RUN_KEY } from "../run/current-run.js";
import type { Journal } from "../run/journal.js";
import type { Run } from "../run/run.js";
import { STARTING_AFRESH } from "./pregel-config.js";
import { wrapMethod } from "./wrap-method.js";

type OwnConfig = (config: RunnableConfig) => RunnableConfig;

/** A subgraph with `checkpointer: true` has one namespace for all its runs. This keeps one from passing for another. */
export function hookStatefulSubgraphs(): void {
  wrapMethod<object, OwnConfig>(Pregel.prototype, "_ownCheckpointConfig", (self, original, config) => {
    const own = original.call(self, config);
    const run: Run | undefined = config.configurable?.[RUN_KEY];
    const shared: string | undefined = own.configurable?.checkpoint_ns;
    if (own === config || !run || !shared || run.journal.isFormat1) return own;
    const { journal } = run;
    const place = journal.places.of(config);
    const index = indexAmongSiblings(journal, place);
    const checkpoint_ns = index > 0 ? `${shared}|~${index}` : shared;
    journal.places.alias(checkpoint_ns, place);

    // In a node that resumes, LangGraph would take an earlier run's last state for this one's result.
    const key = journal.nextKey(config, "subgraph");
    const isNew = !journal.read(key);
    if (isNew) journal.alongside(journal.writePlain(key, true));
    return { ...own, configurable: { ...own.configurable, checkpoint_ns, ...(isNew && STARTING_AFRESH) } };
  });
}

/** Runs that `Send` or steps start side by side would take each other's state and answers, so each gets a number. */
function indexAmongSiblings(journal: Journal, place: string): number {
  const key = `siblings ${digest(place.replace(/#[\d.]+|(?<=\|step):[^|]+/g, ""))}`;
  const known = journal.readPlain<string[]>(key)?.value ?? [];
  if (known.includes(place)) return known.indexOf(place);
  journal.alongside(journal.writePlain(key, [...known, place]));
  return known.length;
}
