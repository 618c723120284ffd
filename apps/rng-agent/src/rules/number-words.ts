const SMALL = `zero one two three four five six seven eight nine ten
  eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen`.split(/\s+/);
const TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split(" ");
const SCALES: Record<string, number> = { dozen: 12, hundred: 100, thousand: 1e3, million: 1e6, billion: 1e9 };

/** In "twenty two-digit numbers" and "a hundred 6-sided dice" the second number is not part of the first. */
const APART = "(?! \\w+(?:[ -]digit|-sided))";

const WORD = new RegExp(
  `\\b(?:(${TENS.join("|")})(?:(?:-|${APART} )(${SMALL.slice(1, 10).join("|")}))?|(${SMALL.join("|")}))\\b`,
  "g",
);

/** Writes the numbers in a lower-case text as plain digits: "minus twenty-five", "a dozen", "1,000", "a few". */
export function withDigits(text: string): string {
  let result = text
    .replace(/(?<=\d),(?=\d{3}\b)/g, "")
    .replace(/\bhalf a dozen\b/g, "6")
    .replace(/\b(a )?(couple|pair)( of)?\b/g, "2")
    .replace(/\b(a )?few\b/g, "3")
    .replace(/\b(\d+)k\b/g, "$1 thousand")
    .replace(WORD, (_, tens, unit = "zero", small) =>
      String(tens ? 20 + 10 * TENS.indexOf(tens) + SMALL.indexOf(unit) : SMALL.indexOf(small)),
    );
  // From the smallest scale up, so that "2 hundred 5 thousand" has become "205 thousand" when its turn comes.
  for (const [word, scale] of Object.entries(SCALES)) {
    const tail = `(?:${APART} (and )?(\\d+)\\b(?! ${word})(?=( and)?))?`;
    const scaled = new RegExp(`(between )?\\b(?:(\\d+|a) )?${word}\\b${tail}`, "g");
    result = result.replace(scaled, (_, between = "", times = "a", and = "", rest?: string, andAgain?: string) => {
      const value = (times === "a" ? 1 : Number(times)) * scale;
      if (rest === undefined) return `${between}${value}`;
      // In "between a hundred and five" the "and" belongs to "between", unless another one follows.
      const apart = word === "dozen" || Number(rest) >= scale || (between && and && !andAgain);
      return apart ? `${between}${value} ${and}${rest}` : `${between}${value + Number(rest)}`;
    });
  }
  return result.replace(/\b(minus|negative) (?=\d)(?!\d+[ -]digit)|−/g, "-");
}
