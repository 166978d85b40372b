import { isUtf8 } from "node:buffer";
import { VariableError } from "../../system/exact-spawn.js";

/**
 * The format has no escape that its readers share, so a value goes in whichever quotes it does not hold. Its bytes
 * then stand in the file as they are, where masking finds them.
 */
function quoted(value: string): string | undefined {
  if (/^[\w@%+=:,./-]+$/.test(value)) return value;
  // Readers drop a carriage return, and some take U+2028 and U+2029 for the end of a line.
  if (/[\0\r\u2028\u2029]/.test(value)) return undefined;
  const mark = ["'", ...(/\\[nr]/.test(value) ? [] : ['"']), "`"].find((each) => !value.includes(each));
  if (mark === undefined) return /^[\s'"`]|\s$|[#\n]/.test(value) ? undefined : value;
  // The dotenv package tries a last backslash as an escape, and reads on to the next such quote. This one stops it.
  return `${mark}${value}${mark}${value.endsWith("\\") ? ` # ${mark}.` : ""}`;
}

/** Variables as a file that `node --env-file` and the dotenv package both read back exactly. */
export function dotenvFile(variables: Iterable<readonly [name: string, value: Buffer]>): Buffer {
  const lines = [...variables].map(([name, value]) => {
    const written = isUtf8(value) ? quoted(value.toString()) : undefined;
    if (written !== undefined) return `${name}=${written}\n`;
    const cause = "a carriage return, bytes that are not text, or every kind of quote";
    throw new VariableError(
      "unquotable",
      `${name} cannot go in a dotenv file: it holds ${cause}. Name it under files.`,
    );
  });
  return Buffer.from(lines.join(""));
}
