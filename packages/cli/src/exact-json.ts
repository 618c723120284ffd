import { largeIntegersIn, tooLargeText } from "@bradk/core/runtime";
import { messageOf } from "@bradk/core/spi";
import { invalidInput } from "./invalid-input.js";

/** Parses the JSON that was typed as `what`, unless a number in it would be sent as another. */
export function exactJson(what: string, text: string): unknown {
  let value: unknown;
  let overflows = false;
  try {
    value = JSON.parse(text, (_key, item) => {
      overflows ||= item === Infinity || item === -Infinity;
      return item;
    });
  } catch (cause) {
    throw invalidInput(`${what} is not valid JSON (${messageOf(cause)}).`);
  }
  const [large] = largeIntegersIn(text);
  if (large) throw invalidInput(tooLargeText(large));
  if (overflows) throw invalidInput(`${what} holds a number that is too large. Write it as a string.`);
  return value;
}
