// What bradk is held to. `needs` names the measures and contenders whose figures `judge` reads.
const PEERS = ["hand-wired", "mastra", "adk"];
const times = (ratio) => `${ratio.toFixed(2)}×`;

function againstPeers(figures, load) {
  const cpu = (name) => figures[name][load].cpuMs;
  const less = cpu("hand-wired") / cpu("bradk");
  const lessThanBest = Math.min(...PEERS.map(cpu)) / cpu("bradk");
  const overFloor = cpu("bradk") / cpu("floor");
  const result = `${times(less)} less than hand-wired, ${times(lessThanBest)} less than the best peer, ${times(overFloor)} the floor`;
  return { less, lowest: lessThanBest > 1, overFloor, result };
}

function shareOfHandWired(figures, figure) {
  const share = figures.bradk[figure] / figures["hand-wired"][figure];
  return {
    result: `${times(share)} hand-wired`,
    must: { "no more than hand-wired": share <= 1 },
    aim: { half: share <= 0.5 },
  };
}

function againstMemory(figures, store) {
  const ratios = ["burst", "paced", "whole"].map((load) => figures[store][load].cpuMs / figures.bradk[load].cpuMs);
  const [burst, paced, whole] = ratios.map(times);
  return {
    result: `${burst} in a burst, ${paced} paced, ${whole} not streaming`,
    must: { measured: ratios.every(Number.isFinite) },
    aim: { "within 2×": Math.max(...ratios) <= 2 },
  };
}

export const TARGETS = [
  {
    title: "CPU per task, tokens paced at 10 ms",
    needs: { cpu: ["bradk", "floor", ...PEERS] },
    judge(figures) {
      const { result, less, lowest, overFloor } = againstPeers(figures, "paced");
      return {
        result,
        must: { "below every peer": lowest, "2× less than hand-wired": less >= 2 },
        aim: { "4× less": less >= 4, "within 1.5× of the floor": overFloor <= 1.5 },
      };
    },
  },
  {
    title: "CPU per task, tokens in a burst",
    needs: { cpu: ["bradk", "floor", ...PEERS] },
    judge(figures) {
      const { result, less, lowest } = againstPeers(figures, "burst");
      return {
        result,
        must: { "below every peer": lowest, "3× less than hand-wired": less >= 3 },
        aim: { "8× less": less >= 8 },
      };
    },
  },
  {
    title: "CPU per task, no token streaming",
    needs: { cpu: ["bradk", "floor", ...PEERS] },
    judge(figures) {
      const { result, less } = againstPeers(figures, "whole");
      return { result, must: { "no more than hand-wired": less >= 1 }, aim: { "3× less": less >= 3 } };
    },
  },
  {
    title: "A 6,000-token answer against a 600-token one",
    needs: { long: ["bradk"] },
    judge: ({ bradk: { cpuMsAt600: short, cpuMsAt6000: long } }) => ({
      result: `${times(long / short)}: ${long.toFixed(1)} ms against ${short.toFixed(1)} ms`,
      must: { "at most 12× the CPU": long / short <= 12 },
    }),
  },
  {
    title: "Heap after 50,000 tasks against after 10,000",
    needs: { heap: ["bradk"] },
    judge: ({ bradk: { heapMbAt10k: early, heapMbAt50k: late } }) => ({
      result: `${times(late / early)}: ${late.toFixed(1)} MB against ${early.toFixed(1)} MB`,
      must: { "within 10%": late / early <= 1.1 },
    }),
  },
  {
    title: "2,000 streams open at once",
    needs: { streams: ["bradk"] },
    judge: ({ bradk: { completed, peakRssMb } }) => ({
      result: `${completed} completed, peak RSS ${peakRssMb.toFixed(0)} MB`,
      must: { "all complete": completed === 2000, "under 600 MB": peakRssMb < 600 },
      aim: { "under 350 MB": peakRssMb < 350 },
    }),
  },
  {
    title: "Start time",
    needs: { start: ["bradk", "hand-wired"] },
    judge: (figures) => shareOfHandWired(figures, "startMs"),
  },
  {
    title: "Idle RSS",
    needs: { start: ["bradk", "hand-wired"] },
    judge: (figures) => shareOfHandWired(figures, "idleRssMb"),
  },
  {
    title: "CPU per task, SQLite against memory",
    needs: { cpu: ["bradk", "sqlite"] },
    judge: (figures) => againstMemory(figures, "sqlite"),
  },
  {
    title: "CPU per task, Postgres against memory",
    needs: { cpu: ["bradk", "postgres"] },
    judge: (figures) => againstMemory(figures, "postgres"),
  },
];
