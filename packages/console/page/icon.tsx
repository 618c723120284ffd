const PATHS = {
  plus: "M8 3v10M3 8h10",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  stop: "M4.5 4.5h7v7h-7z",
  check: "m3 8.5 3.5 3.5L13 4.5",
  cross: "m4 4 8 8M12 4l-8 8",
  refresh: "M13 8a5 5 0 1 1-1.7-3.8M11.5 1.5v3h-3",
  theme: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2v12M8 5.5h5M8 8h6M8 10.5h5",
  back: "M13 8H3M7.5 3.5 3 8l4.5 4.5",
  edit: "m10.5 2.5 3 3-8 8h-3v-3z",
  shield: "M8 1.8 3 3.7V8c0 3 2.2 5.2 5 6.2 2.8-1 5-3.2 5-6.2V3.7zM8 5.2v3.3M8 10.8v.1",
};

export function Icon({ name }: { name: keyof typeof PATHS }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
