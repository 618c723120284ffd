import { ParentBasedSampler, type Sampler, TraceIdRatioBasedSampler } from "@opentelemetry/sdk-trace";
import type { Variables } from "./variables.js";

/** The sampler that `OTEL_TRACES_SAMPLER` names. The default follows the caller, and keeps every trace of its own. */
export function samplerFrom(variables: Variables): Sampler {
  const name = variables.word("OTEL_TRACES_SAMPLER") ?? "parentbased_always_on";
  const ratio = ratioOf(name.replace(/^parentbased_/, ""), variables);
  if (ratio === undefined)
    variables.ignore("OTEL_TRACES_SAMPLER", "must be always_on, always_off or traceidratio, or parentbased_ and one");
  const root = new TraceIdRatioBasedSampler(ratio ?? 1);
  return ratio === undefined || name.startsWith("parentbased_") ? new ParentBasedSampler({ root }) : root;
}

function ratioOf(name: string, variables: Variables): number | undefined {
  if (name === "always_on") return 1;
  if (name === "always_off") return 0;
  if (name !== "traceidratio") return undefined;
  const ratio = Number(variables.text("OTEL_TRACES_SAMPLER_ARG") ?? 1);
  if (ratio >= 0 && ratio <= 1) return ratio;
  variables.ignore("OTEL_TRACES_SAMPLER_ARG", "must be a number from 0 to 1");
  return 1;
}
