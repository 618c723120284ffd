// Loaded ahead of agent.js, so that it gets the built packages and their own copy of LangGraph, not the peers' copy.
import { registerHooks } from "node:module";

const AGENT = new URL("agent.js", import.meta.url).href;
const SERVER_PACKAGE = new URL("../../../packages/a2a-server/package.json", import.meta.url).href;

registerHooks({
  resolve(specifier, context, next) {
    const isPackage = context.parentURL === AGENT && !specifier.startsWith(".");
    return next(specifier, isPackage ? { ...context, parentURL: SERVER_PACKAGE } : context);
  },
});
