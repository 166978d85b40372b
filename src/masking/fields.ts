import { unescape as unescapeUrl } from "node:querystring";
import { derivedFromBytesMin } from "./forms.js";

const ordinaryWordsBytesMax = 15;
/** Such as `production`, `service_account` and `us-east-1`. */
const ordinaryWords = /^[A-Z]?[a-z]+(?:[ _.-](?:[A-Z]?[a-z]+|\d))*$/;
/** JSON in a string of JSON is common. Anything deeper would only multiply the patterns. */
const jsonDepthMax = 2;

const secretKeyEnding = "(?:pass(?:word|wd|phrase)?|pwd|secret|token|key)";
const secretKey = new RegExp(`${secretKeyEnding}$`, "i");
const secretSetting = new RegExp(`${secretKeyEnding} ?[=:] ?(?:"([^"\\n]*)"|'([^'\\n]*)'|([^\\s;&]+))`, "gi");
const urlPassword = /:\/\/[^\s:/]*:([^\s/]+)@/g;
const jsonString = /("(?:[^"\\]|\\.)*")(?:\s*(:)\s*("(?:[^"\\]|\\.)*")?)?/g;

/** The parts of a structured value that a program may print by themselves, and that are secrets too. */
export function secretFields(value: Buffer): Buffer[] {
  return [...new Set(fieldsOf(value.toString(), jsonDepthMax))]
    .map((field) => Buffer.from(field))
    .filter((field) => field.length >= derivedFromBytesMin);
}

function fieldsOf(text: string, depth: number): string[] {
  if (depth === 0 || !isJson(text)) return passwordsIn(text);
  // The text is read, and not what it parses to, since that has no bound on its depth and drops a repeated key.
  return [...text.matchAll(jsonString)].flatMap(([, first = "", colon, second]) => {
    const [key, quoted] = colon ? [first.slice(1, -1), second] : ["", first];
    if (quoted === undefined) return [];
    const field: string = JSON.parse(quoted);
    const ordinary = field.length <= ordinaryWordsBytesMax && ordinaryWords.test(field) && !secretKey.test(key);
    return ordinary ? [] : [field, ...fieldsOf(field, depth - 1)];
  });
}

function isJson(text: string): boolean {
  if (!/^\s*[[{"]/.test(text)) return false;
  try {
    JSON.parse(text.trim());
    return true;
  } catch {
    return false;
  }
}

/** As URLs, connection strings and configuration files hold them. */
function passwordsIn(text: string): string[] {
  const inUrls = [...text.matchAll(urlPassword)].flatMap(([, password = ""]) => [password, unescapeUrl(password)]);
  const inSettings = [...text.matchAll(secretSetting)].map(
    ([, double, single, bare]) => double ?? single ?? bare ?? "",
  );
  return [...inUrls, ...inSettings];
}
