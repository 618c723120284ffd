// Not named vitest.config.ts, so that `npm test` leaves it out.
import { mergeConfig } from "vitest/config";
import shared from "../../vitest.shared.js";

// Much of a test is waiting for the page's next poll, so files share the cores well.
export default mergeConfig(shared, { test: { maxWorkers: 2 } });
