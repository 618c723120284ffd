import type { Environment, Logger } from "@bradk/core";
import { parseKeyPairsIntoRecord } from "@opentelemetry/core";

/**
 * The OTEL_* variables of one agent. The SDK would look only in `process.env`. As its specification asks, a bad value
 * is a warning and stops nothing.
 */
export class Variables {
  constructor(
    private readonly env: Environment,
    private readonly logger: Logger,
  ) {}

  text(name: string): string | undefined {
    return this.env[name]?.trim() || undefined;
  }

  word(name: string): string | undefined {
    return this.text(name)?.toLowerCase();
  }

  /** A list such as `a=1,b=two%20words`. */
  pairs(name: string): Record<string, string> {
    const text = this.text(name);
    const isUnread = (item: string) => item.trim() && Object.keys(parseKeyPairsIntoRecord(item)).length === 0;
    if (text?.split(",").some(isUnread)) {
      this.ignore(name, "must be a list of name=value, with % written as %25", "Any other item is ignored.");
    }
    return parseKeyPairsIntoRecord(text);
  }

  count(name: string): number | undefined {
    const text = this.text(name);
    if (text === undefined) return undefined;
    return /^[1-9]\d{0,8}$/.test(text) ? Number(text) : this.ignore(name, "must be a whole number above 0");
  }

  /** The name of an OTLP exporter's setting: the one for traces if it is set, or else the general one. */
  otlp(setting: string): string {
    const specific = `OTEL_EXPORTER_OTLP_TRACES_${setting}`;
    return this.text(specific) ? specific : `OTEL_EXPORTER_OTLP_${setting}`;
  }

  /** It never quotes the value, which may be a secret. */
  ignore(name: string, problem: string, effect = "It is ignored."): undefined {
    this.logger.warn({}, `${name} ${problem}. ${effect}`);
    return undefined;
  }
}
