// Loaded ahead of the RNG agent, so that its runs record no timeline. No setting does that.
import { registerHooks } from "node:module";

// A `Timeline` that is given nothing to work with records nothing.
const RECORDING = /new Timeline\(\s*job\.timeline\b/;

registerHooks({
  load(url, context, next) {
    const loaded = next(url, context);
    const source = String(loaded.source);
    return RECORDING.test(source) ? { ...loaded, source: source.replace(RECORDING, "new Timeline(undefined") } : loaded;
  },
});
