import { BradkError } from "@bradk/core";
import type { FastifyInstance } from "fastify";
import type { ProtocolDeps } from "../deps.js";

/** Serves @bradk/console at /bradk/console. */
export async function addConsoleRoutes(_app: FastifyInstance, _deps: ProtocolDeps): Promise<void> {
  throw new BradkError("missing_package", "console: true needs the package @bradk/console.");
}
