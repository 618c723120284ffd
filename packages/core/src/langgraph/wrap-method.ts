import { BradkError } from "../errors.js";

/** Puts `wrapper` around a method of a library's class. Outside a run, each wrapper only calls the original. */
export function wrapMethod<Self, Method extends (...args: never[]) => unknown>(
  prototype: object,
  name: string,
  wrapper: (self: Self, original: Method, ...args: Parameters<Method>) => ReturnType<Method>,
): void {
  const original: Method | undefined = Reflect.get(prototype, name);
  if (typeof original !== "function") {
    const problem = `This version of LangGraph or LangChain has no method ${name} where bradk needs one.`;
    throw new BradkError("missing_package", `${problem} Install the versions that @bradk/core names as peers.`);
  }
  Reflect.set(prototype, name, function (this: Self, ...args: Parameters<Method>) {
    return wrapper(this, original, ...args);
  });
}
