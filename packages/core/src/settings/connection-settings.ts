// How a server is trusted, and how the agent proves who it is.
import { resolve } from "node:path";
import { z } from "zod";
import { httpUrl } from "./auth-settings.js";

const path = z
  .string()
  .min(1)
  .refine((text) => !text.includes("-----BEGIN"), "must be a file's path, not its text");
const printable = z.string().regex(/^[\x20-\x7e]+$/, "must be one line of plain ASCII");

/** The key `tls`. */
export const tls = z
  .object({ ca: path, cert: path, key: path })
  .partial()
  .refine(({ cert, key }) => !cert || key, { path: ["key"], error: "is missing. Give the private key of cert" })
  .refine(({ cert, key }) => !key || cert, { path: ["cert"], error: "is missing. Give the certificate of key" });

/** The key `oauth`. */
export const oauth = z.object({
  clientId: printable,
  clientSecret: printable,
  scope: printable.optional(),
  issuer: httpUrl.optional(),
});

type WithTls = { tls?: z.output<typeof tls> };

/** Whether an entry's `tls` would be used. One that is not must not pass for protection. */
export const usesItsTls = ({ tls = {}, url = "" }: WithTls & { url?: string }): boolean =>
  Object.keys(tls).length === 0 || /^https:/i.test(url);

/** The issue for an entry that fails `usesItsTls`. */
export const UNUSED_TLS = { path: ["tls"], error: "needs an https address. Change the address, or remove tls" };

/** Makes the entries' `tls` paths absolute, in place. */
export function resolveTlsPaths(entries: readonly (WithTls | undefined)[], directory: string): void {
  for (const entry of entries) {
    if (!entry?.tls) continue;
    const files = Object.entries(entry.tls).map(([name, file]) => [name, resolve(directory, file)]);
    entry.tls = Object.fromEntries(files);
  }
}
