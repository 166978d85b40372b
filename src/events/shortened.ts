/** As much of `text` as fits `bytesMax` bytes of UTF-8, in whole characters. */
export function shortened(text: string, bytesMax: number): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(bytesMax)).read);
}
