/** With an ellipsis if it was cut, and never half of a surrogate pair. */
export function shortened(text: string, charsMax: number): string {
  return text.length > charsMax ? `${text.slice(0, charsMax).replace(/\p{Cs}$/u, "")}…` : text;
}
