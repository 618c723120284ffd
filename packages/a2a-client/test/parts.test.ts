import { Part as SdkPart } from "@a2a-js/sdk";
import type { Part } from "@bradk/core";
import { expect, test } from "vitest";
import { decodePart, encodePart } from "../src/parts.js";

const overTheWire = (part: Part) => decodePart(SdkPart.fromJSON(SdkPart.toJSON(encodePart(part))));

test.each<Part>([
  { kind: "text", text: "" },
  { kind: "text", text: "Hi", mediaType: "text/markdown", metadata: { lang: "en" } },
  { kind: "data", data: { cell: 7 } },
  { kind: "data", data: null },
  { kind: "file", url: "https://example.com/a.png", filename: "a.png" },
  { kind: "file", bytes: "aGk=", mediaType: "image/png" },
])("%j arrives as it was sent", (part) => {
  expect(overTheWire(part)).toStrictEqual(part);
});

test("a file goes as its bytes if it has any, and as empty if it has no content", () => {
  expect(overTheWire({ kind: "file", bytes: "aGk=", url: "https://example.com" })).toEqual({
    kind: "file",
    bytes: "aGk=",
  });
  expect(overTheWire({ kind: "file" })).toEqual({ kind: "file", bytes: "" });
});
