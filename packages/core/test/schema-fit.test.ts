import { expect, test } from "vitest";
import { z } from "zod";
import { workerMisfits } from "../src/runtime.js";

const taking = (schema) => z.toJSONSchema(schema, { io: "input" });
const answerMisfit = (published, taken) =>
  workerMisfits({ takes: taking(taken) }, { outputSchema: z.toJSONSchema(published) })[0];
const one = (field) => z.object({ a: field });
const treeOf = (leaf) => {
  const Tree = z.object({
    leaf,
    get children() {
      return z.array(Tree);
    },
  });
  return Tree;
};
const kinds = (...names) =>
  z.discriminatedUnion(
    "kind",
    names.map((name) => z.object({ kind: z.literal(name), [name]: z.string() })),
  );

test.each([
  ["a new field", z.object({ a: z.string(), b: z.string() }), one(z.string())],
  ["a field with a default", one(z.int().default(1)), one(z.int())],
  ["a narrower type", one(z.int().min(2)), one(z.number().min(1).nullable())],
  ["fewer values", one(z.enum(["x"])), one(z.enum(["x", "y"]))],
  ["values for a text", one(z.enum(["x"])), one(z.string())],
  [
    "a tuple, a record and a format",
    ...Array(2).fill(z.tuple([z.record(z.string(), z.email()), z.number().positive()])),
  ],
  ["a union", kinds("x", "y"), kinds("z", "y", "x")],
  ["a type that holds itself", treeOf(z.string()), treeOf(z.string())],
  ["anything", one(z.string()), one(z.unknown())],
])("a worker's answer still fits with %s", (_what, published, taken) => {
  expect(answerMisfit(published, taken)).toBeUndefined();
});

test.each([
  ["a is missing", z.object({ b: z.string() }), one(z.string())],
  ["a may be missing", one(z.string().optional()), one(z.string())],
  ["a is null, not string", one(z.string().nullable()), one(z.string())],
  ["a is number, not integer", one(z.number()), one(z.int())],
  ['a may be "z", which is not taken', one(z.enum(["x", "z"])), one(z.enum(["x", "y"]))],
  ['a must be one of ["x"]', one(z.string()), one(z.enum(["x"]))],
  ["a may break the rule maximum: 5", one(z.number().max(9)), one(z.number().max(5))],
  ["a[].a is string, not number", one(z.array(one(z.string()))), one(z.array(one(z.number())))],
  ["* is string, not number", z.record(z.string(), z.string()), z.record(z.string(), z.number())],
  ["b is not taken", z.object({ a: z.string(), b: z.string() }), z.strictObject({ a: z.string() })],
  ['kind may be "z"', kinds("x", "z"), kinds("x", "y")],
  ["leaf is number, not string", treeOf(z.number()), treeOf(z.string())],
  ["the value is array, not object", z.array(z.string()), one(z.string())],
])("a worker's answer does not fit when %s", (words, published, taken) => {
  expect(answerMisfit(published, taken)).toContain(words);
});

test("a field that the worker would drop from what it is sent is a misfit", () => {
  const [sends, inputSchema] = [taking(one(z.string().optional())), taking(z.object({ b: z.string().optional() }))];
  expect(workerMisfits({ sends }, { inputSchema })).toEqual([expect.stringContaining("input schema: a is not taken.")]);
  expect(workerMisfits({ sends }, { inputSchema: sends })).toEqual([]);
});
