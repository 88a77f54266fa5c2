/** One measured figure. With a `limit`, a larger value fails the benchmark. */
export type Figure = { name: string; value: number; unit: string; limit?: number };
