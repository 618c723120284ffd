// What a config's models come to in a manifest.
import { PROVIDERS } from "../init/choices.js";
import { filledIn } from "./values.js";

/** Each provider, with the variable of its key. */
export const KEY_OF = new Map(Object.entries(PROVIDERS).map(([provider, { key }]) => [provider, key]));

type Written = Partial<Record<"provider" | "name" | "baseUrl" | "apiKey", string>>;

/** The provider and the name without its prefix. Each is empty if it is not known here. */
export function modelOf(written: Written): { provider: string; model: string } {
  const name = filledIn(written.name ?? "")?.trim() ?? "";
  const given = (filledIn(written.provider ?? "") ?? "").trim().toLowerCase();
  const [, first = "", rest = ""] = /^(\w+):(.+)$/s.exec(name || (written.name ?? "")) ?? [];
  const prefix = first.toLowerCase();
  const hasPrefix = KEY_OF.has(prefix) && (!given || given === prefix);
  return hasPrefix ? { provider: prefix, model: name && rest } : { provider: given, model: name };
}

/** The variables that the models read unasked, apart from the first one's key, which the operator sets. */
export function modelVariables(main: Written & { fallbacks?: Written[] }): string[] {
  return [main, ...(main.fallbacks ?? [])].flatMap((written) => {
    const { provider } = modelOf(written);
    const key = provider !== modelOf(main).provider && !written.apiKey && KEY_OF.get(provider);
    return [...(key ? [key] : []), ...(provider === "azure" && !written.baseUrl ? ["AZURE_OPENAI_ENDPOINT"] : [])];
  });
}
