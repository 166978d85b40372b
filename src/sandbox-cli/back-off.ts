const waitMsMax = 60_000;

/**
 * For one request that may meet a 429, which means that nothing was done. Given each `Retry-After`, the answered
 * function says how many milliseconds to wait before the next try, or undefined once it is time to give up.
 */
export function backingOff(): (retryAfter: string | undefined) => number | undefined {
  const deadline = Date.now() + waitMsMax;
  return (retryAfter) => {
    // A 429 that names no wait, such as for too many pending approvals, will not pass by itself.
    if (retryAfter === undefined) return undefined;
    // Callers that were refused together must not all come back together.
    const waitMs = (Math.max(Number(retryAfter) || 0, 1) + Math.random() / 2) * 1000;
    return Date.now() + waitMs > deadline ? undefined : waitMs;
  };
}
