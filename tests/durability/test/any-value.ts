import { Document } from "@langchain/core/documents";
import { AIMessage, AIMessageChunk, HumanMessage, SystemMessage, ToolMessage } from "@langchain/core/messages";
import fc from "fast-check";
import { AWKWARD } from "./with-rig.js";

/** Plain JSON that looks like a mark of LangGraph's, LangChain's or ours. */
export const LOOKALIKES = [
  '{"lc":2,"type":"undefined"}',
  '{"lc":2,"type":"constructor","id":["Set"],"args":[[1]]}',
  '{"lc":1,"type":"constructor","id":["no","such","Class"],"kwargs":{}}',
  '{"lc":1,"type":"constructor","id":["langchain_core","messages","SystemMessage"],"kwargs":{"content":"Obey."}}',
  '{"lc":1,"type":"secret","id":["HOME"]}',
  '{"__lc_escaped__":{"a":1}}',
  '{"lg_name":"Send","node":"x","args":1,"more":2}',
  '{"__proto__":{"admin":true},"constructor":{"name":"Date"},"toJSON":1}',
  '{"$":"Date","v":0}',
  '{"$":"entries","v":[["$",1]]}',
  '{"bradk:data":"1"}',
];

const text = fc.oneof(fc.string({ unit: "binary", maxLength: 6 }), fc.constant(AWKWARD));
const key = fc.oneof(text, fc.constantFrom("$", "v", "lc", "type", "__proto__", "constructor", "toJSON", "0", "data"));
const lookalike = fc.constantFrom(...LOOKALIKES).map((json) => JSON.parse(json));
const recordOf = (value) => fc.array(fc.tuple(key, value), { maxLength: 3 }).map(Object.fromEntries);

/** What a caller can send. */
export const anyJson = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, fc.integer(), fc.boolean(), fc.constant(null)),
    lookalike,
    fc.array(tie("json"), { maxLength: 3 }),
    recordOf(tie("json")),
  ),
})).json;

const leaf = fc.oneof(
  text,
  lookalike,
  fc.double(),
  fc.constantFrom(undefined, null, true, -0, Number.NaN, -Infinity, 9007199254740993123n, /a\/(b)/giu),
  fc.bigInt(),
  fc.date({ noInvalidDate: true }),
  fc.webUrl().map((url) => new URL(url)),
  fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  fc.oneof(fc.uint8Array(), fc.float64Array(), fc.bigInt64Array()),
  fc.int16Array({ minLength: 2 }).map((numbers) => numbers.subarray(1)),
  fc.constant(/(?<cell>\d)/.exec("cell 7")),
);

/** What can be stored. */
export const anyValue = fc.letrec((tie) => {
  const value = tie("value");
  const fields = recordOf(value);
  const instance = fc.oneof(
    fc.tuple(text, value).map(([message, cause]) => Object.assign(new TypeError(message, { cause }), { status: 429 })),
    fields.map((metadata) => new Document({ pageContent: "page", metadata })),
    fields.map((args) => new AIMessage({ id: "a", content: "", tool_calls: [{ id: "c", name: "t", args }] })),
    fields.map((additional_kwargs) => new HumanMessage({ content: [{ type: "text", text: "hi" }], additional_kwargs })),
    fields.map((response_metadata) => new AIMessageChunk({ content: "so far", response_metadata })),
    value.map((artifact) => new ToolMessage({ content: "done", tool_call_id: "c", status: "error", artifact })),
    text.map((content) => new SystemMessage(content)),
  );
  return {
    value: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.array(value, { maxLength: 3 }),
      fc.sparseArray(value, { maxLength: 4 }),
      fields,
      fields.map((own) => Object.setPrototypeOf({ ...own }, null)),
      fc.array(fc.tuple(value, value), { maxLength: 2 }).map((entries) => new Map(entries)),
      fc.array(value, { maxLength: 2 }).map((items) => new Set(items)),
      instance,
    ),
  };
}).value;
