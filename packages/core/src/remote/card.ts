import { z } from "zod";
import { lenient, withCamelKeys } from "../json.js";
import type { AgentCard } from "./connectors.js";

const text = z.string().catch("");
/** An item that does not fit is left out, so that it cannot take the others with it. */
const listOf = <Item extends z.ZodType>(item: Item) =>
  z
    .array(z.unknown())
    .catch([])
    .transform((items) => items.flatMap((raw) => item.safeParse(withCamelKeys(raw)).data ?? []));

const skill = z.looseObject({
  id: text,
  name: text,
  description: text,
  tags: z.array(z.string()).catch([]),
  examples: lenient(z.array(z.string())),
});
const interfaces = listOf(z.looseObject({})).optional();
const card = z.looseObject({
  name: z.string().trim().min(1),
  description: text,
  skills: listOf(skill),
  supportedInterfaces: interfaces,
  additionalInterfaces: interfaces,
});

/**
 * Reads another agent's card, with its keys in camelCase. It is undefined only for one with no name: cards in the wild
 * get every other field wrong in some way.
 */
export function cardFromWire(value: unknown): AgentCard | undefined {
  return card.safeParse(withCamelKeys(value)).data;
}
