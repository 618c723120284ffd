import { z } from "zod";

const text = z.string().min(1);

/** An http or https address. */
export const httpUrl = z.url({
  protocol: /^https?$/,
  error: "must be an http or https URL, such as http://localhost:9900",
});

/** Starts the name of a scheduled task's caller. No credential may have such a name. */
export const SCHEDULE_PREFIX = "schedule:";

/** A name is part of its tasks' owner, where a control character sets it apart. */
export const plainName = z
  .string()
  .regex(/^[^\p{Cc}\p{Cs}]{1,256}$/u, "must have 1 to 256 characters, and no control character");

/** The name of a caller who has a credential. */
export const callerName = plainName.refine(
  (name) => !name.startsWith(SCHEDULE_PREFIX),
  `must not start with "${SCHEDULE_PREFIX}", which is for scheduled tasks`,
);

/** A bearer token that callers send. */
export const token = z
  .string()
  .regex(/^[\x21-\x7e]+$/, "must be a token with no spaces")
  .refine((value) => !/^\$[A-Z_][A-Z_\d]*$/.test(value), "looks like a variable's name. Write it as ${NAME}");

/** The schemas that take one item or a list of them, each with its list's. */
export const ONE_OR_MORE = new WeakMap<z.core.$ZodType, z.ZodArray>();

function oneOrMore(item: z.ZodString) {
  const list = z.array(item).min(1);
  const either = z.union([item, list], { error: "must be text, or a list of texts" });
  ONE_OR_MORE.set(either, list);
  return either;
}

const jwt = z.strictObject({
  issuer: text,
  audience: text,
  jwksUrl: httpUrl,
  nameClaim: text.default("sub"),
  rolesClaim: text.optional(),
  require: z.record(text, oneOrMore(text)).optional(),
});

/** The keys under `auth`. */
export const auth = z
  .strictObject(
    {
      tokens: z.record(callerName, oneOrMore(token)).optional(),
      jwt: jwt.optional(),
      roles: z.record(plainName, z.array(callerName)).optional(),
    },
    { error: "must be none, or a map with tokens or jwt" },
  )
  .refine(
    ({ tokens, jwt, roles }) => jwt || Object.keys({ ...tokens, ...roles }).length > 0,
    "is empty. Give tokens or jwt, or remove it",
  );
