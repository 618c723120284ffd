/** Past this, looking for a divisor takes too long. */
const LARGEST_TESTED = 1e9;

function isPrime(n: number): boolean {
  if (n < 2 || n > LARGEST_TESTED) return false;
  for (let divisor = 2; divisor * divisor <= n; divisor++) if (n % divisor === 0) return false;
  return true;
}

const PROPERTIES: [string, (n: number) => boolean][] = [
  ["is a prime number", isPrime],
  ["is a perfect square", (n) => n > 1 && Math.round(Math.sqrt(n)) ** 2 === n],
  ["reads the same backwards", (n) => n > 9 && String(n) === [...String(n)].reverse().join("")],
];

/** A few true sentences about the numbers. */
export function factsAbout(numbers: number[]): string[] {
  const facts = PROPERTIES.flatMap(([property, holds]) => {
    const found = numbers.find(holds);
    return found === undefined ? [] : [`${found} ${property}.`];
  });
  const [smallest, largest] = [Math.min(...numbers), Math.max(...numbers)];
  if (smallest < largest) return [...facts, `The smallest is ${smallest} and the largest is ${largest}.`];
  return [...facts, `${smallest} is ${smallest % 2 === 0 ? "even" : "odd"}.`];
}
