import { mergeConfig } from "vitest/config";
import shared from "../../vitest.shared.js";

// LangGraph's validation suite uses vitest's globals.
export default mergeConfig(shared, { test: { globals: true } });
