import { fromDataUrl } from "../../model/messages.js";
import { ProviderError, TOOL_NAME } from "../../model/provider-rules.js";
import { isObject } from "../../wire/json.js";
import type { Problem } from "../formats/wire-format.js";
import { COMMON_IMAGES, isOneOf, subschemas, unknownKeys } from "./provider.js";

/** A 400 that names the parameter at fault. */
export function invalid(param: string, message: string, code: string | null = null): ProviderError {
  return new ProviderError(400, message, { param, code });
}

/** Refuses the keys of an object that are not among the words of `known`. */
export function unknownParameters(object: object, known: string, path = ""): Problem {
  return unknownKeys(object, known).map((key) =>
    invalid(path + key, `Unknown parameter: '${path}${key}'.`, "unknown_parameter"),
  );
}

/** What a model's name says about it. `version` is the 5.6 of "gpt-5.6-luna", or 0 for another kind of name. */
export function gptTraits(model: string, effort?: string | null) {
  const version = Number(/^gpt-(\d+(?:\.\d+)?)/.exec(model)?.[1] ?? 0);
  const canReason = /^o\d/.test(model) || (version >= 5 && !model.includes("-chat"));
  // GPT-5.1 to 5.4 reason only when they are asked to.
  const reasons = canReason && (effort ? effort !== "none" : version <= 5 || version > 5.4);
  return { version, canReason, reasons };
}

/** The effort and the temperature that a model takes. */
export function checkSampling(
  model: string,
  param: string,
  effort?: string | null,
  temperature?: number | null,
): Problem {
  const { version, canReason, reasons } = gptTraits(model, effort);
  // Source: ReasoningEffort in the openai package; the tracker of livekit/agents for "minimal".
  const efforts = `none low medium high xhigh max ${version < 5.6 ? "minimal" : ""}`;
  return [
    effort && [
      // Quoted in client code.
      !canReason &&
        invalid(param, `Unsupported parameter: '${param}' is not supported with this model.`, "unsupported_parameter"),
      !isOneOf(effort, efforts) &&
        invalid(
          param,
          `Unsupported value: '${param}' does not support '${effort}' with this model.`,
          "unsupported_value",
        ),
    ],
    // Source: the tracker of ItzCrazyKns/Vane.
    reasons &&
      (temperature ?? 1) !== 1 &&
      invalid("temperature", `Unsupported value: 'temperature' does not support ${temperature} with this model.`),
  ];
}

/** A function tool's name and schema. `path` is where it is in the request. */
export function checkFunction(
  tool: { name: string; parameters?: unknown; strict?: boolean | null },
  path: string,
): Problem {
  const { name, parameters, strict } = tool;
  // Source: FunctionDefinition in the openai package.
  if (!TOOL_NAME.test(name)) {
    const message = `Invalid '${path}.name': string does not match pattern '${TOOL_NAME.source}'.`;
    return invalid(`${path}.name`, message, "invalid_value");
  }
  const fault = parameters != null && schemaFault(parameters, strict);
  return (
    fault &&
    invalid(`${path}.parameters`, `Invalid schema for function '${name}': ${fault}`, "invalid_function_parameters")
  );
}

/** The JSON Schema that a reply must follow. */
export function checkReplySchema(format: { name?: string; schema?: unknown; strict?: boolean }, path: string): Problem {
  // Source: ResponseFormatJSONSchema in the openai package.
  if (!format.name) return `Missing required parameter: '${path}.name'.`;
  const fault = schemaFault(format.schema, format.strict);
  return fault && invalid(path, `Invalid schema for response_format '${format.name}': ${fault}`);
}

function schemaFault(schema: unknown, strict: boolean | null | undefined): string | undefined {
  // Quoted in client code.
  if (
    !isObject(schema) ||
    schema.type !== "object" ||
    ["oneOf", "anyOf", "allOf", "not"].some((key) => key in schema)
  ) {
    return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level.";
  }
  for (const [inner, path] of subschemas(schema)) {
    const { type, items, properties, required, additionalProperties } = inner;
    const context = `In context=(${path.map((key) => `'${key}'`).join(", ")}),`;
    const types = [type].flat();
    // Source: the trackers of sigoden/aichat and campfirein/byterover-cli.
    if (types.includes("array") && items === undefined) return `${context} array schema missing items.`;
    const refused = strict && strictFault(inner);
    if (refused) return `${context} ${refused}`;
    if (!strict || !types.includes("object")) continue;
    // Source: the trackers of bytedance/trae-agent and kevinwatt/mysql-mcp.
    if (additionalProperties !== false) {
      return `${context} 'additionalProperties' is required to be supplied and to be false.`;
    }
    const optional = Object.keys(properties ?? {}).find((key) => ![required].flat().includes(key));
    if (optional) {
      const rule = "'required' is required to be supplied and to be an array including every key in properties.";
      return `${context} ${rule} Missing '${optional}'.`;
    }
  }
  return undefined;
}

// Source: "Supported schemas" in OpenAI's guide to structured outputs. The wording is unconfirmed.
function strictFault(schema: Record<string, unknown>): string | undefined {
  const refused = "oneOf allOf not if then else dependentRequired dependentSchemas patternProperties propertyNames";
  const keyword = Object.keys(schema).find((key) => isOneOf(key, `${refused} prefixItems uniqueItems contains`));
  if (keyword) return `'${keyword}' is not permitted.`;
  if (schema.$ref) return Object.keys(schema).length > 1 ? "$ref cannot have keywords beside it." : undefined;
  if (!schema.type && !schema.anyOf) return "schema must have a 'type' key.";
  const isFormat = isOneOf(schema.format ?? "date", "date-time time date duration email hostname ipv4 ipv6 uuid");
  return isFormat ? undefined : `'${schema.format}' is not a valid format.`;
}

/** An image's URL. Quoted in client code. */
export function checkImage(url: string | null | undefined, path: string): Problem {
  const type = fromDataUrl(url)?.mediaType;
  if (type === undefined || isOneOf(type, COMMON_IMAGES)) return undefined;
  const message = type.startsWith("image/")
    ? "You uploaded an unsupported image. Please make sure your image has one of the following formats: " +
      "['png', 'jpeg', 'gif', 'webp']."
    : "Invalid MIME type. Only image types are supported.";
  return invalid(path, message, "invalid_image_format");
}

/** A file that is sent inline, and must be of a type that `accepted` matches. Quoted in client code. */
export function checkFile(file: { file_data?: string; filename?: string }, path: string, accepted: RegExp): Problem {
  if (file.file_data === undefined) return undefined;
  const type = fromDataUrl(file.file_data)?.mediaType ?? "";
  return [
    !accepted.test(type) &&
      invalid(
        `${path}.file_data`,
        `Invalid file data: '${path}.file_data'. Expected a base64-encoded data URL with a supported MIME type, but ` +
          `got unsupported MIME type '${type}'.`,
        "invalid_value",
      ),
    // Unconfirmed.
    !file.filename && `Missing required parameter: '${path}.filename'.`,
  ];
}
