import type { Store } from "../store/store.js";
import { durableChecks } from "./durable-checks.js";
import { type ContractTask, silent } from "./fixtures.js";
import { leaseChecks } from "./lease-checks.js";
import { pieceChecks } from "./piece-checks.js";
import { taskChecks } from "./task-checks.js";

/** One rule of the `Store` interface. */
export interface ContractCheck {
  name: string;
  /**
   * Rejects if the rule is broken. `create` returns a store that is not yet open, which the check opens and closes.
   * Within one check all its stores share their data, and that starts empty.
   */
  run(create: () => Store<ContractTask>): Promise<void>;
}

/**
 * The checks for a store. A durable one must also carry on after `close`, and have `inspect`.
 *
 * @example for (const { name, run } of storeContract({ durable: false })) test(name, () => run(() => new MyStore()));
 */
export function storeContract({ durable }: { durable: boolean }): ContractCheck[] {
  return Object.entries({ ...taskChecks, ...leaseChecks, ...pieceChecks, ...(durable && durableChecks) }).map(
    ([name, check]) => ({
      name,
      async run(create) {
        const opened: Store<ContractTask>[] = [];
        const open = async () => {
          const store = create();
          await store.open({ logger: silent });
          opened.push(store);
          return store;
        };
        try {
          await check(await open(), { create, open });
        } finally {
          for (const store of opened) await store.close();
        }
      },
    }),
  );
}
