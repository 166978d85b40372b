import type * as z from "zod";

/** The items of all the lists and the fields of all the maps that one request's schema looks into. */
export const itemsPerRequestMax = 30_000;

type Schema = z.core.$ZodType;
type Definition = z.core.$ZodTypes["_zod"]["def"];

/** The schemas that are given the same value as this one. */
export function innerSchemas(definition: Definition): readonly Schema[] {
  if ("innerType" in definition) return [definition.innerType];
  if (definition.type === "union") return definition.options;
  if (definition.type === "intersection") return [definition.left, definition.right];
  if (definition.type === "pipe") return [definition.in, definition.out];
  return definition.type === "lazy" ? [definition.getter()] : [];
}

/** One look at the sizes in one input. */
class Measure {
  readonly #path: string[] = [];
  /** Several schemas may look into one list, which counts once. */
  readonly #counted = new Set<object>();
  #items = 0;

  problemIn(schema: Schema, value: unknown): string | undefined {
    if (typeof value !== "object" || value === null) return undefined;
    const definition = schema._zod.def as Definition;
    if (Array.isArray(value) && definition.type === "array")
      return this.#overMax(definition, value) ?? this.#problemInParts(value, () => definition.element);
    if (Array.isArray(value) && definition.type === "tuple")
      return this.#problemInParts(value, (key) => definition.items[Number(key)] ?? definition.rest);
    if (!Array.isArray(value) && definition.type === "record")
      return this.#problemInParts(value, () => definition.valueType);
    if (!Array.isArray(value) && definition.type === "object") {
      const { shape, catchall } = definition;
      return this.#problemInParts(value, (key) => (Object.hasOwn(shape, key) ? shape[key] : catchall));
    }
    for (const inner of innerSchemas(definition)) {
      const problem = this.problemIn(inner, value);
      if (problem !== undefined) return problem;
    }
    return undefined;
  }

  #overMax({ checks = [] }: z.core.$ZodArrayDef, list: unknown[]): string | undefined {
    for (const check of checks) {
      const { def } = (check as z.core.$ZodChecks)._zod;
      if (def.check !== "max_length" || list.length <= def.maximum) continue;
      const worded = def.error?.({ code: "too_big", origin: "array", maximum: def.maximum, input: list } as never);
      return this.#here(typeof worded === "string" ? worded : `must have at most ${def.maximum} items`);
    }
    return undefined;
  }

  #problemInParts(value: object, schemaAt: (key: string) => Schema | null | undefined): string | undefined {
    const keys = Array.isArray(value) && value.length > itemsPerRequestMax ? undefined : Object.keys(value);
    if (!this.#counted.has(value)) this.#items += keys?.length ?? Number.POSITIVE_INFINITY;
    this.#counted.add(value);
    if (keys === undefined || this.#items > itemsPerRequestMax)
      return this.#here(`must be smaller, since a request holds at most ${itemsPerRequestMax} items and fields in all`);
    for (const key of keys) {
      const [schema, part] = [schemaAt(key), (value as Record<string, unknown>)[key]];
      if (!schema || typeof part !== "object") continue;
      this.#path.push(key);
      const problem = this.problemIn(schema, part);
      if (problem !== undefined) return problem;
      this.#path.pop();
    }
    return undefined;
  }

  #here(message: string): string {
    return this.#path.length === 0 ? `the parameters ${message}` : `${this.#path.join(".").slice(0, 200)}: ${message}`;
  }
}

/**
 * Says what is too large in outside input. zod checks a list's length only after it has checked every item, so this
 * goes first. A list that states no `max` is still held to the limit of the whole request.
 */
export function sizeProblem(schema: Schema, input: unknown): string | undefined {
  return new Measure().problemIn(schema, input);
}
