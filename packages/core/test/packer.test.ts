import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Packer } from "../src/codec/packer.js";

const noise = (chars) => randomBytes((chars * 3) / 4).toString("base64");
const readFrom = (pieces) => async (hashes) => new Map(hashes.map((hash) => [hash, pieces.get(hash)]));

const VALUES = {
  "a small value": { list: [1, null, "x"] },
  "strings that look like lists": ["\ue000", "\ue000#abc", "#abc", "@5 #abc", { "\ue000#a": "\ue000\ue000" }],
  "a long string alone": noise(3_000_000),
  "a long string that starts like a list": `##${noise(10_000)}`,
  "pairs of surrogates across every cut": `x${"😀".repeat(400_000)}`,
  "long strings that differ in one lone surrogate": ["\ud800", "\ud801"].map((end) => "x".repeat(5000) + end),
  "long strings that are alike at their ends and middle": ["a", "b"].map(
    (at) => `${"x".repeat(999)}${at}${"x".repeat(9000)}`,
  ),
  "a list of lists of lists": Array.from({ length: 300_000 }, (_, n) => ({ n })),
  "a key named __proto__": JSON.parse(`{"__proto__":"${noise(5000)}"}`),
  "a long key": { [noise(100_000)]: 1 },
};

test.for(Object.keys(VALUES))("%s comes back the same, and names all the pieces that it needs", async (name) => {
  const { text, hashes, pieces = new Map() } = new Packer(readFrom(new Map())).pack(VALUES[name]);
  const reader = new Packer(readFrom(pieces));
  expect(text.length).toBeLessThan(4200);
  for (const _fromCache of [false, true]) {
    const read = await reader.unpack(text, true);
    expect(JSON.stringify(read.json) === JSON.stringify(VALUES[name])).toBe(true);
    expect(new Set(read.hashes)).toEqual(new Set(hashes));
    const again = reader.pack(read.json);
    expect([again.text, [...(again.pieces ?? [])].every(([hash, piece]) => pieces.get(hash) === piece)]).toEqual([
      text,
      true,
    ]);
  }
});

test("a piece that is missing is an error, and not a shorter value", async () => {
  const { text, hashes, pieces } = new Packer(readFrom(new Map())).pack(noise(300_000));
  pieces.delete(hashes[1]);
  await expect(new Packer(readFrom(pieces)).unpack(text)).rejects.toThrow("no longer stored");
});
