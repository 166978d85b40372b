/** The signals in a mask such as `SigIgn` of /proc/PID/status, but for the real-time ones. */
export function signalsInMask(hex: string): number[] {
  const mask = Number.parseInt(hex.slice(-8), 16);
  return Array.from({ length: 31 }, (_, bit) => bit + 1).filter((signal) => mask & (1 << (signal - 1)));
}
