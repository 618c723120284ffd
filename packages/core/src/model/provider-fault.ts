/** The statuses with which a provider refuses one request, and would take another. */
const REQUEST_FAULTS = [400, 413, 422];
/** Google gives a bad key as a 400, and Anthropic a spent account. */
const ACCOUNT_FAULT = /API_KEY_INVALID|API key not valid|credit balance is too low|specified API usage limits/i;

/** Whether what a provider or its SDK threw shows that the model cannot be used now, whatever is asked of it. */
export function isProviderFault(error: unknown): boolean {
  const { status, status_code, response, name, message } = Object(error);
  if (name === "ContextOverflowError") return false;
  return !REQUEST_FAULTS.includes(status ?? status_code ?? response?.status) || ACCOUNT_FAULT.test(message);
}
