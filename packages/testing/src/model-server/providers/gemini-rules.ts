import { randomId, sign, verify } from "../formats/signatures.js";
import type { Problem, ReceivedRequest } from "../formats/wire-format.js";
import { isOneOf, unknownKeys } from "./provider.js";

/** Source: FunctionDeclaration in @google/genai. */
export const GEMINI_TOOL_NAME = /^[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}$/;

// What Google documents for a call that Gemini did not make. Source: the trackers of earendil-works/pi and
// octos-org/octos.
const SKIP = "skip_thought_signature_validator";

/** A thought signature. */
export function newSignature(): string {
  return sign("google", randomId());
}

/** Refuses a thought signature that Gemini did not write. Quoted in client code. */
export function checkSignature(signature: string | undefined): Problem {
  if (!signature || signature === SKIP || signature === btoa(SKIP)) return undefined;
  return !verify("google", signature) && "Corrupted thought signature.";
}

/**
 * From Gemini 3, the first call of each step since the user last spoke must have its signature.
 * Source: the trackers of octos-org/octos and karthink/gptel.
 */
export function missingSignature(model: string, tool: string | undefined, position: number): Problem {
  return (
    !/gemini-[12]\b/.test(model) &&
    "Function call is missing a thought_signature in functionCall parts. This is required for tools to work " +
      "correctly, and missing thought_signature may lead to degraded model performance. Additional data, function " +
      `call \`default_api:${tool}\` , position ${position}.`
  );
}

/**
 * A reply in JSON goes with functions only from Gemini 3, and never with a forced call.
 * Source: the trackers of googleapis/python-genai, google/adk-python and vercel/ai.
 */
export function checkJsonBesideTools({ model, request }: ReceivedRequest<unknown>): Problem {
  if (!request.responseFormat || request.tools.length === 0) return undefined;
  const unsupported = "with a response mime type: 'application/json' is unsupported";
  if (/gemini-[12]\b/.test(model)) return `Function calling ${unsupported}`;
  return !isOneOf(request.toolChoice ?? "auto", "auto none") && `Forced function calling (ANY mode) ${unsupported}`;
}

/** Refuses the keys that are not among the words of `known`. Source: the tracker of zed-industries/zed. */
export function unknownNames(object: object | undefined, known: string, path?: string): Problem {
  return unknownKeys(object, known).map(
    (key) => `Invalid JSON payload received. Unknown name "${key}"${path ? ` at '${path}'` : ""}: Cannot find field.`,
  );
}
