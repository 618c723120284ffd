/** The value of the variable `name` as a number. It throws unless that is whole, and in the range. */
export function wholeNumber(name: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new Error(`${name} is "${text}". Give a whole number from ${least} to ${most}.`);
}
