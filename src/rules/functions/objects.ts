import { RuleError } from "../errors.js";
import { isObject, type Json, type JsonObject, putField } from "../json.js";
import { cost, type Meter } from "../meter.js";
import { type Path, parsePath, readPath, withValueAt } from "../paths.js";
import type { Context } from "../rule.js";
import { type FunctionTable, textArgument } from "./arguments.js";

function pathArgument(value: Json | undefined, meter: Meter): Path {
  return parsePath(textArgument(value, meter, cost.characterParsed));
}

function containerArgument(value: Json | undefined): Json {
  if (typeof value !== "object" || value === null) throw new RuleError("expected an object or array");
  return value;
}

function object(args: Json[], { meter }: Context): Json {
  if (args.length % 2 === 1) throw new RuleError("the last key has no value");
  const made: JsonObject = {};
  for (let index = 0; index < args.length; index += 2) {
    putField(made, textArgument(args[index], meter), args[index + 1] ?? null);
  }
  return made;
}

function len([value = null]: Json[], { meter }: Context): number {
  if (value === null) return 0;
  if (Array.isArray(value)) return value.length;
  if (typeof value === "string") return Buffer.byteLength(textArgument(value, meter));
  if (!isObject(value)) throw new RuleError("expected text, an object or an array");
  const count = Object.keys(value).length;
  meter.spend(count * cost.field);
  return count;
}

export const objects = {
  object: { arity: [0, Infinity], call: object },
  array: { arity: [0, Infinity], call: (args) => args },
  get: {
    arity: [2, 2],
    call: ([root, path], { meter }) => readPath(containerArgument(root), pathArgument(path, meter)) ?? null,
  },
  set: {
    arity: [3, 3],
    call: ([root, path, value = null], { meter }) =>
      withValueAt(root === null ? null : containerArgument(root), pathArgument(path, meter), value, meter),
  },
  has: { arity: [2, 2], call: ([root, path], { meter }) => readPath(root, pathArgument(path, meter)) !== undefined },
  len: { arity: [1, 1], call: len },
} satisfies FunctionTable;
