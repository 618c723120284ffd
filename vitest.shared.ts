import { defineProject } from "vitest/config";

// Tests never see the developer's model, keys, database, tracing or ports. Worker and child processes inherit this.
const OUTSIDE_SETTINGS =
  /^(MODEL|MODEL_PROVIDER|BASE_URL|(.+_)?API_KEY|(OPENAI|AZURE|ANTHROPIC|OLLAMA|DEEPSEEK|NVIDIA|GOOGLE|GEMINI|LANGSMITH|LANGCHAIN|OTEL|KUBERNETES)_.+|DATABASE_URL|PORT|MCP_PORT|URL|HOST|CONFIG|CONFIG_PATH|AGENT_CARD_PATH|LOG_LEVEL|BRADK_(AUTH|AUTH_TOKEN|DATA_DIR))$/;
for (const name of Object.keys(process.env)) if (OUTSIDE_SETTINGS.test(name)) delete process.env[name];

/** What every package's tests share: they run on the siblings' source, so no build comes first. */
export default defineProject({
  // Without "import", which would reach `require` too and give pg the wrong build of pg-pool.
  ssr: { resolve: { conditions: ["@bradk/source", "node"] } },
  test: {
    include: ["{src,test}/**/*.test.ts"],
    // No test mocks a module, so files can share a process, and LangChain is loaded once for each.
    isolate: false,
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { requireAssertions: true, poll: { timeout: 20_000, interval: 20 } },
  },
});
