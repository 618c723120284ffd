import { invalidConfig } from "../errors.js";
import { token } from "./auth-settings.js";
import type { Environment, Settings } from "./settings.js";

/** The name of the caller who sends `BRADK_AUTH_TOKEN`. */
const CALLER = "default";

/** `settings`, with what `BRADK_AUTH` and `BRADK_AUTH_TOKEN` say. Neither turns off auth that the config sets. */
export function withAuthVariables(settings: Settings, env: Environment): Settings {
  const mode = env.BRADK_AUTH?.trim().toLowerCase();
  if (mode && mode !== "none") {
    throw invalidConfig("BRADK_AUTH can only be none. A token goes in BRADK_AUTH_TOKEN.");
  }
  const given = env.BRADK_AUTH_TOKEN?.trim();
  if (!given) return mode ? { ...settings, openOnPurpose: true } : settings;
  if (!token.safeParse(given).success) {
    throw invalidConfig("BRADK_AUTH_TOKEN must be a token with no spaces, not a variable's name.");
  }
  const auth = { ...settings.auth, tokens: { ...settings.auth?.tokens, [CALLER]: given } };
  return { ...settings, auth };
}
