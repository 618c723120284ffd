import type { Settings } from "@bradk/core";
import type { Variables } from "./variables.js";

/** What spans may show. Their shape, times and token counts always leave the process. */
export interface Disclosure {
  /** Prompts, arguments, results and the text of errors. */
  content: boolean;
  nodeNames: boolean;
  toolNames: boolean;
}

/** `privacy` is a ceiling that neither the variable nor `capture-content` can lift. */
export function disclosureOf(telemetry: Settings["telemetry"], variables: Variables): Disclosure {
  const privacy = telemetry?.privacy;
  const variable = variables.word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT");
  const asked = variable
    ? ["true", "span_only", "span_and_event"].includes(variable)
    : (telemetry?.captureContent ?? privacy === "none");
  return {
    content: asked && (privacy ?? "none") === "none",
    nodeNames: privacy !== "names" && privacy !== "full",
    toolNames: privacy !== "full",
  };
}
