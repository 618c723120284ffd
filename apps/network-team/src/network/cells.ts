import { z } from "zod";

/** A cell's settings, and what they measure as. */
export const Kpis = z.object({
  cell: z.string(),
  throughput_mbps: z.number(),
  sinr_db: z.number(),
  load_percent: z.number(),
  tilt: z.number(),
  bandwidth: z.number(),
});
export type Kpis = z.output<typeof Kpis>;

/** A new value for one setting of one cell. */
export const Change = z.object({
  cell: z.string().describe("Such as cell-2"),
  setting: z.enum(["tilt", "bandwidth"]),
  value: z.number().describe("tilt: 0 to 12 degrees. bandwidth: 10 to 100 MHz"),
});
export type Change = z.output<typeof Change>;

/** A change that has been made: the cell as it was, and as it is. */
export const Applied = z.object({ setting: Change.shape.setting, before: Kpis, after: Kpis });
export type Applied = z.output<typeof Applied>;

const RANGES = { tilt: [0, 12], bandwidth: [10, 100] } as const;

/** A toy radio network. Its odd cells are healthy; cells 2, 6, 10… point too high, and 4, 8, 12… lack bandwidth. */
export class Cells {
  readonly #cells = new Map<string, { tilt: number; bandwidth: number; noise: number }>();

  constructor(count: number) {
    for (let n = 1; n <= count; n++) {
      this.#cells.set(`cell-${n}`, { tilt: n % 4 === 2 ? 2 : 6, bandwidth: n % 4 === 0 ? 20 : 40, noise: n % 3 });
    }
  }

  readAll(): Kpis[] {
    return [...this.#cells.keys()].map((cell) => this.read(cell));
  }

  read(cell: string): Kpis {
    const { tilt, bandwidth, noise } = this.#find(cell);
    const sinr = 21 - noise - 3 * Math.abs(6 - tilt);
    // Half of the Shannon limit.
    const throughput = (bandwidth * Math.log2(1 + 10 ** (sinr / 10))) / 2;
    const load = Math.min(100, 1900 / bandwidth);
    return {
      cell,
      throughput_mbps: Math.round(throughput),
      sinr_db: sinr,
      load_percent: Math.round(load),
      tilt,
      bandwidth,
    };
  }

  apply({ cell, setting, value }: Change): Applied {
    const [least, most] = RANGES[setting];
    if (value < least || value > most)
      throw new Error(`A ${setting} of ${value} is not possible. Give ${least} to ${most}.`);
    const before = this.read(cell);
    this.#find(cell)[setting] = value;
    return { setting, before, after: this.read(cell) };
  }

  #find(cell: string) {
    const found = this.#cells.get(cell);
    if (!found) throw new Error(`There is no ${cell}. The cells are cell-1 to cell-${this.#cells.size}.`);
    return found;
  }
}
