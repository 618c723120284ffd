import { createHash, randomBytes } from "node:crypto";
import { sortedKeys } from "../../wire/json.js";

/** A short fingerprint of JSON values, whatever the order of their keys. */
export function digest(...values: unknown[]): string {
  const json = JSON.stringify(values, (_key, value) => sortedKeys(value));
  return createHash("sha256").update(json).digest("hex").slice(0, 24);
}

/** Random hex digits. */
export function randomId(length = 24): string {
  return randomBytes(length).toString("hex").slice(0, length);
}

/**
 * An opaque token that carries its own proof, so that it stays valid when the agent or the server restarts. It has no
 * secret: it catches a client's mistakes, not a forger.
 */
export function sign(issuer: string, ...fields: string[]): string {
  return Buffer.from([digest(issuer, fields), ...fields].join(" ")).toString("base64");
}

/** The fields of a token, or undefined if it was changed or is another issuer's. */
export function verify(issuer: string, token: unknown): string[] | undefined {
  if (typeof token !== "string") return undefined;
  const [, ...fields] = Buffer.from(token, "base64").toString().split(" ");
  return sign(issuer, ...fields) === token ? fields : undefined;
}
