/** Stands in for a value that its retention has taken. `at` is in RFC 3339. */
export function erasedNote(at: string): string {
  return `(erased on ${at.slice(0, 10)}, past its retention)`;
}
