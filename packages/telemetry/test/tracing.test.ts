import { randomBytes } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { AgentConfig } from "@bradk/core";
import { startTraceReceiver } from "@bradk/testing";
import { propagation, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, SimpleSpanProcessor, TracerProvider } from "@opentelemetry/sdk-trace";
import { describe, expect, onTestFinished, test } from "vitest";
import { startTracing } from "../src/index.js";

const newRoot = () => ({ traceId: randomBytes(16).toString("hex"), spanId: randomBytes(8).toString("hex") });
const usage = { total: { totalTokens: 3 } };

async function receiver() {
  const traces = await startTraceReceiver();
  onTestFinished(() => traces.close());
  return traces;
}

/** Traces runs that each have one node, with one tool call in it, and returns the warnings. */
async function traced({ telemetry = undefined, env = {}, directory = undefined, runs = [{}], args = "PRIVATE" }) {
  const warnings = [];
  const logger = { debug() {}, info() {}, warn: (_fields, message) => warnings.push(message) };
  const config = AgentConfig.from({ telemetry }, { env, logger, directory });
  const tracing = await startTracing({ config, agent: { name: "Tuner", version: "2.0" } });
  for (const run of tracing ? runs : []) {
    const input = { parts: [{ kind: "text", text: "PRIVATE" }] };
    const spans = tracing.traceRun({ taskId: "t", contextId: "c", input, root: newRoot(), first: true, ...run });
    spans.record({ type: "node", phase: "start", id: "n", name: "plan" });
    spans.record({ type: "tool", phase: "start", id: "t", parentId: "n", name: "read", input: args });
    spans.record({ type: "tool", phase: "end", id: "t", name: "read", output: "PRIVATE" });
    spans.record({ type: "node", phase: "end", id: "n", name: "plan" });
    spans.record({ type: "result", result: { taskStatus: "completed", content: "PRIVATE", usage } });
  }
  await tracing?.close();
  return warnings;
}

describe("where spans go", () => {
  test("the config alone sends protobuf, with its headers", async () => {
    const traces = await receiver();
    await traced({ telemetry: { endpoint: `${traces.url}/otlp/`, headers: { "x-key": "k" } } });
    const headers = { "content-type": "application/x-protobuf", "x-key": "k" };
    expect(traces.requests).toMatchObject([{ path: "/otlp/v1/traces", headers }]);
    expect(traces.requests[0].body).toContain("execute_tool read");
  });

  test("variables win over the config, and those for traces over the general ones", async () => {
    const [ignored, traces] = [await receiver(), await receiver()];
    await traced({
      telemetry: { endpoint: ignored.url, "service-name": "config", headers: { a: "config", b: "config" } },
      env: {
        OTEL_EXPORTER_OTLP_ENDPOINT: ignored.url,
        OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: `${traces.url}/as/given`,
        OTEL_EXPORTER_OTLP_PROTOCOL: "grpc",
        OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: "http/json",
        OTEL_EXPORTER_OTLP_HEADERS: "b=two%20words,c=general",
        OTEL_EXPORTER_OTLP_TRACES_HEADERS: "c=traces",
        OTEL_SERVICE_NAME: "variable",
        OTEL_RESOURCE_ATTRIBUTES: "service.name=attribute,site=north",
      },
    });
    expect(ignored.requests).toEqual([]);
    expect(traces.requests).toMatchObject([
      { path: "/as/given", headers: { a: "config", b: "two words", c: "traces" } },
    ]);
    expect(traces.spans[0].resource).toMatchObject({
      "service.name": "variable",
      "service.version": "2.0",
      site: "north",
    });
  });

  test("the Python kit's outputs all get every span", async () => {
    const traces = await receiver();
    const directory = await mkdtemp(join(tmpdir(), "bradk-spans-"));
    onTestFinished(() => rm(directory, { recursive: true }));
    const output = [
      { type: "local", file_path: "out/spans.jsonl" },
      { type: "remote", endpoint: traces.url },
    ];
    const telemetry = { service_name: "tuner", project_name: "radio", output };
    expect(await traced({ telemetry, directory, env: { OTEL_EXPORTER_OTLP_PROTOCOL: "http/json" } })).toEqual([]);
    const lines = (await readFile(join(directory, "out/spans.jsonl"), "utf8")).trim().split("\n");
    expect(lines).toHaveLength(3);
    expect(lines.map((line) => JSON.parse(line).spanId)).toEqual(traces.spans.map(({ spanId }) => spanId));
    expect(traces.spans[0].resource).toMatchObject({ "service.name": "tuner", "openinference.project.name": "radio" });
  });

  test.each([
    ["OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", 0],
    ["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "127.0.0.1:4318", 0],
    ["OTEL_TRACES_EXPORTER", "zipkin", 0],
    ["OTEL_TRACES_EXPORTER", "zipkin, otlp", 3],
    ["OTEL_TRACES_SAMPLER", "xray", 3],
    ["OTEL_TRACES_SAMPLER_ARG", "half", 3],
    ["OTEL_EXPORTER_OTLP_HEADERS", "Authorization: Bearer key", 3],
    ["OTEL_RESOURCE_ATTRIBUTES", "site=north,load=100%", 3],
    ["OTEL_BSP_SCHEDULE_DELAY", "-1", 3],
  ])("%s=%s is a warning that names the variable", async (name, value, spans) => {
    const traces = await receiver();
    const warnings = await traced({ env: { ...traces.env, OTEL_TRACES_SAMPLER: "traceidratio", [name]: value } });
    expect(warnings).toEqual([expect.stringContaining(`${name} m`)]);
    expect(traces.spans).toHaveLength(spans);
  });

  test("OTEL_SDK_DISABLED sends none, whatever else asks for them", async () => {
    const traces = await receiver();
    await traced({ telemetry: { endpoint: traces.url }, env: { ...traces.env, OTEL_SDK_DISABLED: "TRUE" } });
    expect(traces.requests).toEqual([]);
  });

  test("a collector that is gone is one warning, without the rest of its URL", async () => {
    const traces = await receiver();
    await traces.close();
    const env = { OTEL_EXPORTER_OTLP_TIMEOUT: "200", OTEL_BSP_MAX_EXPORT_BATCH_SIZE: "1" };
    const warnings = await traced({ env, telemetry: { endpoint: `${traces.url}/my-key` } });
    expect(warnings).toEqual([expect.stringContaining(`Spans could not be sent to ${traces.url}, and are dropped`)]);
  });
});

describe("sampling", () => {
  test.each([
    [undefined, "00", 0],
    [undefined, "01", 3],
    ["always_on", "00", 3],
    ["always_off", "01", 0],
    ["parentbased_always_off", "01", 3],
  ])("%s with the caller's flags %s keeps %i spans", async (sampler, flags, spans) => {
    const traces = await receiver();
    const parent = { traceparent: `00-${"a".repeat(32)}-${"b".repeat(16)}-${flags}` };
    await traced({ env: { ...traces.env, OTEL_TRACES_SAMPLER: sampler }, runs: [{ parent }] });
    expect(traces.spans).toHaveLength(spans);
  });

  test("a ratio keeps or drops all the runs of a task together", async () => {
    const traces = await receiver();
    const runs = Array.from({ length: 60 }, newRoot).flatMap((root) => [{ root }, { root, first: false }]);
    const sampler = { OTEL_TRACES_SAMPLER: "parentbased_traceidratio", OTEL_TRACES_SAMPLER_ARG: "0.5" };
    await traced({ env: { ...traces.env, ...sampler }, runs });
    const kept = new Set(traces.spans.map(({ traceId }) => traceId)).size;
    expect(kept).toBeGreaterThan(0);
    expect(kept).toBeLessThan(60);
    expect(traces.spans).toHaveLength(kept * 6);
  });
});

describe("what spans show", () => {
  const CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT";
  test.each([
    [{}, undefined, ["plan", "read"]],
    [{ "capture-content": true }, undefined, ["PRIVATE", "plan", "read"]],
    [{ "capture-content": true }, "false", ["plan", "read"]],
    [{}, "SPAN_ONLY", ["PRIVATE", "plan", "read"]],
    [{ privacy: "none" }, undefined, ["PRIVATE", "plan", "read"]],
    [{ privacy: "Content", "capture-content": true }, "true", ["plan", "read"]],
    [{ privacy: 2 }, undefined, ["read"]],
    [{ privacy: "full" }, undefined, []],
  ])("%j with the variable %s shows %j", async (telemetry, variable, shown) => {
    const traces = await receiver();
    await traced({ telemetry, env: { ...traces.env, [CAPTURE]: variable } });
    expect(traces.spans).toHaveLength(3);
    expect(["PRIVATE", "plan", "read"].filter((word) => traces.requests[0].body.includes(word))).toEqual(shown);
  });

  test("a misspelt privacy level is an error, and not no privacy", async () => {
    await expect(traced({ telemetry: { privacy: "ful" } })).rejects.toThrow(
      "telemetry.privacy must be one of: none, content, names, full",
    );
  });

  test.each([
    [{ text: "x".repeat(100_000) }, JSON.stringify({ text: `${"x".repeat(16_384)}…` })],
    [{ big: 1n }, "[not JSON]"],
  ])("content that is too long or not JSON is cut or noted (%#)", async (args, recorded) => {
    const traces = await receiver();
    await traced({ env: { ...traces.env, [CAPTURE]: "true" }, args });
    expect(traces.spans[0].attributes["gen_ai.tool.call.arguments"]).toBe(recorded);
  });
});

test("a program's own SDK can still register, and neither gets the other's spans", async () => {
  const traces = await receiver();
  await traced({ env: traces.env });
  expect(propagation.fields()).toEqual([]);
  const exporter = new InMemorySpanExporter();
  const provider = new TracerProvider({ spanProcessors: [new SimpleSpanProcessor({ exporter })] });
  expect(trace.setGlobalTracerProvider(provider)).toBe(true);
  onTestFinished(() => trace.disable());
  await traced({ env: traces.env });
  trace.getTracer("mine").startSpan("mine").end();
  await provider.forceFlush();
  expect(exporter.getFinishedSpans().map(({ name }) => name)).toEqual(["mine"]);
  expect(traces.spans).toHaveLength(6);
});
