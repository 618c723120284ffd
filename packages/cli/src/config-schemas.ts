import { type AgentConfig, BradkError, type JsonSchema } from "@bradk/core";
import { typedValue } from "@bradk/core/calls";
import { messageOf } from "@bradk/core/spi";

/** Reports a bad schema under its key in the config, which is where it is fixed. */
function checked(key: string, schema: JsonSchema | undefined): JsonSchema | undefined {
  try {
    return schema && typedValue(`The config's ${key}`, schema).json;
  } catch (error) {
    throw new BradkError("invalid_config", messageOf(error));
  }
}

/** The config's two schemas. Throws for one that cannot be used. */
export function schemasOf({ settings }: AgentConfig) {
  return {
    inputSchema: checked("input-schema", settings.inputSchema),
    outputSchema: checked("output-schema", settings.outputSchema),
  };
}
