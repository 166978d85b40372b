import assert from "node:assert/strict";
import { inspect, isDeepStrictEqual } from "node:util";
import { Laws } from "../laws.js";

const outages = ["store", "unavailable"];

/**
 * Puts the commands of a round in the order in which the ledger took them, and holds each answer against the model's.
 * It takes from the product only that order, the time of each decision, and the ids that it drew.
 */
export class Referee {
  laws = new Laws();
  events = [];
  #noticed = 0;

  constructor(
    readonly model,
    readonly stored,
    readonly count,
  ) {}

  /** A step is a command with its `answer`, its last `decision`, and the store's size `before` and `after` it. */
  judge(steps) {
    for (const { body } of this.stored.slice(this.events.length)) {
      const event = JSON.parse(body);
      this.events.push(event);
      this.laws.observe(event);
    }
    const placeOf = ({ decision }) => (decision ? 2 * decision.position + Math.sign(decision.events) : 0);
    for (const step of steps.toSorted((a, b) => placeOf(a) - placeOf(b) || a.decision?.order - b.decision?.order)) {
      this.#judgeOne(step);
    }
    this.#noticeUpTo(this.events.length);
  }

  #judgeOne(step) {
    const { op, params, actor, means, node, answer, decision = { position: 0, events: 0 } } = step;
    const end = decision.position + decision.events;
    const own = this.events.slice(decision.position, end).filter(({ rid }) => rid === step.rid);
    const answered = !outages.includes(answer.error);
    if (answered) {
      if (Object.keys(answer.env ?? {}).length > 0)
        this.laws.handedOver(step.rid, this.events.slice(step.before, step.after));
      if (own.length < decision.events || end > step.after) fail("answered before its commit", step);
      if (step.decision && decision.position < step.before) fail("answered from stale state", step);
    } else {
      if (!step.troubled) fail("failed with no fault", step);
      this.count(own.length > 0 ? "outage committed" : "outage uncommitted");
      // An apply first stores its files, which changes nothing.
      if (own.every(({ type }) => type === "StackFileStored")) return;
    }

    this.#noticeUpTo(end);
    const who = { stack: actor.stack, [actor.kind === "stack" ? "credential" : actor.kind]: actor.id };
    const drawn = Object.assign({}, ...own.map(({ data }) => data));
    const expected = this.model.answer(op, params, { ...who, now: decision.now, node, means, answered, drawn });
    if (!answered) return;
    const differing = Object.keys({ error: undefined, ...expected }).filter((key) => !fits(answer[key], expected[key]));
    if (differing.length > 0) fail(`the model differs on ${differing}`, { ...step, expected, own });
    this.count(outcomeOf(step));
  }

  #noticeUpTo(end) {
    for (; this.#noticed < end; this.#noticed++) {
      const event = this.events[this.#noticed];
      if (!this.model.notice(event)) fail("ended before its time", event);
    }
  }
}

const fits = (actual, expected) =>
  expected instanceof Set ? expected.has(actual) : isDeepStrictEqual(actual, expected);
const fail = (problem, about) => assert.fail(`${problem}: ${inspect(about, { depth: 5, breakLength: 160 })}`);

function outcomeOf({ op, params, answer }) {
  const name = op === "delegate/mint" && params.parent ? "delegate/narrow" : op;
  return `${name} ${answer.error ?? answer.reason ?? answer.status ?? answer.state ?? "ok"}`;
}
