import { expect } from "vitest";
import {
  compileRule,
  type JsonObject,
  type OpAnswer,
  type OpCall,
  type RuleStack,
  type RunOptions,
  runStack,
} from "../../src/rules/index.js";

export const nowMs = Date.UTC(2026, 6, 1, 12, 30, 15, 250);

export function compile(text: string, stack = "app") {
  return compileRule("r.txcl", text, (path) => (path === "page.html" ? "<p>hi</p>" : undefined), stack);
}

/** Makes stacks from rule texts keyed by `stack/scope/file`. */
export function stacksOf(files: Record<string, string>) {
  const stacks = new Map<string, RuleStack>();
  for (const [path, text] of Object.entries(files).sort(([a], [b]) => (a < b ? -1 : 1))) {
    const [, name = "", scope, file = ""] = /^(.+)\/(\d+)\/(.+)$/.exec(path)!;
    const { rule, problems } = compile(text, name);
    expect(problems.filter(({ severity }) => severity === "error")).toEqual([]);
    const scopes = stacks.get(name)?.scopes ?? [];
    const number = Number(scope);
    const rules = [...(scopes.find((each) => each.number === number)?.rules ?? []), { ...rule!, file }];
    const others = scopes.filter((each) => each.number !== number);
    stacks.set(name, { name, scopes: [...others, { number, rules }].sort((a, b) => a.number - b.number) });
  }
  return (name: string) => stacks.get(name);
}

function deepFreeze<T>(value: T): T {
  if (typeof value === "object" && value !== null && !Object.isFrozen(value)) {
    Object.freeze(value);
    Object.values(value).forEach(deepFreeze);
  }
  return value;
}

type Extras = Partial<RunOptions> & { op?: (call: OpCall) => OpAnswer };

/** Inputs and answers are frozen, so every test also checks that a run changes neither. */
export function run(files: Record<string, string> | string, envelope: JsonObject = {}, extras: Extras = {}) {
  const { op = () => ({ value: {} }), ...options } = extras;
  const fired: [string, string | undefined, string | undefined][] = [];
  const batches: OpCall[][] = [];
  const steps = runStack({
    stacks: stacksOf(typeof files === "string" ? { "app/0/a": files } : files),
    stack: "app",
    envelope: deepFreeze(envelope),
    now: () => nowMs,
    uuid: () => "the-uuid",
    onRule: ({ stack, scope, file }, target, error) => fired.push([`${stack}/${scope}/${file}`, target, error]),
    ...options,
  });
  let step = steps.next([]);
  while (!step.done) {
    batches.push(step.value);
    step = steps.next(step.value.map((call) => deepFreeze(op(call))));
  }
  return { ...step.value, fired, order: fired.map(([name]) => name), batches, calls: batches.flat() };
}
