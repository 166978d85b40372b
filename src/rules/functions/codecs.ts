import { createHash } from "node:crypto";
import { writingJson } from "../coerce.js";
import { RuleError } from "../errors.js";
import type { Json } from "../json.js";
import { cost, type Meter } from "../meter.js";
import { parsingJson } from "../sliced-json.js";
import type { Sliced } from "../slices.js";
import { type FunctionTable, type RuleFunction, textArgument } from "./arguments.js";

function codec(stepsEach: number, convert: (text: string, meter: Meter) => Json | Sliced<Json>): RuleFunction {
  return { arity: [1, 1], call: ([value], { meter }) => convert(textArgument(value, meter, stepsEach), meter) };
}

/** The built-in errors quote their input, so they are replaced. */
function orFail<T>(message: string, convert: () => T): T {
  try {
    return convert();
  } catch {
    throw new RuleError(message);
  }
}

function decodeBase64(text: string): string {
  const binary = text.replace(/[\r\n]/g, "").replace(/={1,2}$/, "");
  if (binary.length % 4 === 1 || /[^\w+/-]/.test(binary)) throw new RuleError("the text is not base64");
  return Buffer.from(binary, "base64").toString();
}

function* parseJson(text: string, meter: Meter): Sliced<Json> {
  let value: Json;
  try {
    value = yield* parsingJson(text);
  } catch (error) {
    throw new RuleError(error instanceof RangeError ? "the text is nested too deeply" : "the text is not JSON");
  }
  yield* meter.admitting(value);
  return value;
}

export const codecs = {
  b64encode: codec(cost.characterEncoded, (text) => Buffer.from(text).toString("base64")),
  b64decode: codec(cost.characterParsed, decodeBase64),
  urlencode: codec(cost.characterParsed, (text) => orFail("the text is not Unicode", () => encodeURIComponent(text))),
  urldecode: codec(cost.characterParsed, (text) =>
    orFail("the text has a bad % escape", () => decodeURIComponent(text.replaceAll("+", " "))),
  ),
  json: codec(cost.characterOfJson, parseJson),
  to_json: { arity: [1, 1], call: ([value = null], { meter }) => writingJson(value, meter) },
  sha256: codec(cost.characterEncoded, (text) => createHash("sha256").update(text).digest("hex")),
} satisfies FunctionTable;
