type LogMethod = (fields: object, message: string) => void;

/** What bradk needs from a logger. A pino logger fits as it is. */
export interface Logger {
  debug: LogMethod;
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
  child(fields: Record<string, unknown>): Logger;
}

/** For library use with no logger given: warnings and errors go to standard error. */
export const consoleLogger: Logger = {
  debug() {},
  info() {},
  warn: (_fields, message) => console.warn(message),
  error: (fields, message) => console.error(message, ...("err" in fields ? [fields.err] : [])),
  child: () => consoleLogger,
};
