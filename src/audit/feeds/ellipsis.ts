/** It never leaves half of a surrogate pair. */
export function cutWithEllipsis(text: string, charsMax: number): string {
  return text.length > charsMax ? `${text.slice(0, charsMax).replace(/\p{Cs}$/u, "")}…` : text;
}
