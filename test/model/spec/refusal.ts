/** Ends a command with the error code that the product has to give, and its message if that is a reason. */
export class Refusal {
  constructor(readonly answer) {}
}

export function demand(condition: unknown, error: string, message?: string) {
  if (!condition) throw new Refusal(message ? { error, message } : { error });
}

export const ownerOf = (stack: string) => stack.split("/")[0];
export const appOf = (stack: string) => stack.split("/_")[0];
export const isWithin = (stack: string, outer: string) => stack === outer || stack.startsWith(`${outer}/`);
export const unique = (items) => [...new Set(items)];
export const wholeSeconds = (time) => time && new Date(time).toISOString().replace(/\.\d+Z/, "Z");
