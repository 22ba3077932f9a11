/** The median and the 95th percentile, by nearest rank. Both are 0 if there are no values. */
export function spreadOf(values: ArrayLike<number>): { median: number; p95: number } {
  const sorted = new Float64Array(values).sort();
  const at = (share: number) => sorted[Math.ceil(sorted.length * share) - 1] ?? 0;
  return { median: at(0.5), p95: at(0.95) };
}
