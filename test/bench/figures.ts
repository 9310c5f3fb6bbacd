export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

export async function timed(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

const against = (value: number, digits: number, goal: number | undefined, isMet: boolean) =>
  value.toFixed(digits) + (goal === undefined ? "" : ` (goal ${goal}${isMet ? "" : ", MISSED"})`);

export const atLeast = (value: number, goal: number | undefined, digits = 2) =>
  against(value, digits, goal, value >= goal);
export const atMost = (value: number, goal: number | undefined, digits = 2) =>
  against(value, digits, goal, value <= goal);
