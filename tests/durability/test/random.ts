export function randomOf(seed) {
  let state = seed * 7919;
  return (count) => {
    state = (state * 48271) % 2147483647;
    return state % count;
  };
}
