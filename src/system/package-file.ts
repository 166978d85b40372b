/** A file of this package. This module is two folders down in src/, in dist/ and in the bundle alike. */
export function packageFile(path: string): URL {
  return new URL(`../../${path}`, import.meta.url);
}
