import assert from "node:assert/strict";
import { inspect, isDeepStrictEqual } from "node:util";
import { systemTenant } from "../../../src/events/names.js";
import { Laws } from "../laws.js";
import { resourceOf } from "../spec/files.js";
import { withinLimits } from "../spec/model.js";
import { tenantName } from "./node.js";
import { outcomesOf } from "./outcomes.js";
import { RefusalRecord } from "./refusal-record.js";

const outages = ["store", "unavailable"];
const ruleRunsMax = 4;
const applyAttemptsMax = 8;

/**
 * Puts the commands of a round in the order in which the ledgers took them, and holds each answer against the model's.
 * It takes from the product only that order, the time of each decision, and the ids that it drew.
 */
export class Referee {
  laws = new Laws();
  events = [];
  #histories = { [systemTenant]: [], [tenantName]: this.events };
  #noticed = 0;
  #activations = [];
  #refusals;

  constructor(
    readonly model,
    readonly store,
    readonly count,
  ) {
    this.#refusals = new RefusalRecord(model.windows, count);
  }

  /** A step is a command with its `answer`, its last `decision`, and each ledger's size `before` and `after` it. */
  judge(steps) {
    for (const [ledger, events] of Object.entries(this.#histories)) {
      for (const { body } of this.store.read(ledger, events.length, Number.POSITIVE_INFINITY)) {
        events.push(JSON.parse(body));
        if (ledger === tenantName) this.laws.observe(events.at(-1));
        if (events.at(-1).type === "StacksActivated") this.#activations.push(events.length - 1);
      }
    }
    for (const step of steps.filter(({ decision }) => !decision)) {
      // A rule has no credential to admit, so its bad parameters never reach a ledger.
      const malformed = step.actor.kind === "rule" && step.answer.error === "invalid_arg" && !withinLimits(step.params);
      if (!malformed) this.#excuse(step, []);
    }
    const placeOf = ({ decision }) => 2 * decision.position + Math.sign(decision.events);
    // Decisions in the tenant's ledger rest on `_system`, and never the other way round.
    for (const ledger of Object.keys(this.#histories)) {
      const decided = steps.filter(({ decision }) => decision?.ledger === ledger);
      decided.sort((a, b) => placeOf(a) - placeOf(b) || a.decision.order - b.decision.order);
      for (const step of decided) this.#judgeOne(step);
    }
    this.#noticeUpTo(this.events.length);
  }

  #judgeOne(step) {
    const { op, params, actor, means, node, answer, decision, ruleRuns } = step;
    const end = decision.position + decision.events;
    // What an opening records of making its leases is no part of its decision, and the model is told of it apart.
    const isOwn = ({ rid, type }) => rid === step.rid && !type.startsWith("Lease");
    const own = this.#histories[decision.ledger].slice(decision.position, end).filter(isOwn);
    const answered = !outages.includes(answer.error);
    const deployment = this.#activations.findLast((position) => position < end);
    const fault = this.#refusals.faultOf(step, own, answered, deployment);
    if (answered) this.#checkTiming(step, own);
    else this.#excuse(step, own);
    const puts = this.#standingPutBy(step);
    // An apply first stores its files and stages its changes, which changes nothing.
    if (!answered && own.every(({ type, data }) => type === "StackFileStored" || data.staged)) {
      if (puts.some(({ data }) => data.staged)) this.count("staged abandoned");
      return;
    }
    if (answer.message?.startsWith("other changes kept") && step.submits.size >= 2 * applyAttemptsMax) return;
    if (own.some(({ data }) => data.staging)) this.count("staged activated");

    if (decision.ledger === tenantName) this.#noticeUpTo(end);
    const who = {
      role: actor.kind,
      stack: actor.stack,
      rule: actor.rule,
      [actor.kind === "seat" ? "seat" : "credential"]: actor.id,
    };
    const standingIds = new Map(
      puts.map(({ data }) => [`${data.principal} ${resourceOf(data.kind, data.name, data.verbs?.[0])}`, data.grant]),
    );
    const drawn = Object.assign({}, ...own.map(({ data }) => data));
    const expiresApproval = own.some(({ type }) => type === "ApprovalExpired");
    const context = { ...who, ...decision, node, means, answered, drawn, standingIds, ruleRuns, expiresApproval };
    const expected = this.model.answer(op, params, context);
    if (!answered) return;
    const differing = Object.keys({ error: undefined, ...expected }).filter((key) => !fits(answer[key], expected[key]));
    if (differing.length > 0) fail(`the model differs on ${differing}`, { ...step, expected, own });
    if (fault) fail(fault, step);
    for (const outcome of outcomesOf(step, context, this.model)) this.count(outcome);
  }

  #standingPutBy({ op, rid, before }) {
    if (!op.startsWith("stack/")) return [];
    return this.events
      .slice(before[tenantName])
      .filter((event) => event.rid === rid && event.type === "StandingGrantPut");
  }

  #checkTiming(step, own) {
    const { rid, actor, answer, decision, before, after, ruleRuns } = step;
    const { ledger, position, events, systemSize } = decision;
    if (answer.sent || (step.op === "open" && Object.keys({ ...answer.env, ...answer.files }).length > 0)) {
      this.laws.handedOver(rid, this.events.slice(before[ledger], after[ledger]));
    }
    if (own.length < events || position + events > after[ledger]) fail("answered before its commit", step);
    const runs = Object.values(ruleRuns);
    // An op that met an outage was last decided in a batch that was dropped.
    const reads = [position, ...(step.troubled ? [] : runs.flatMap(({ calls }) => Object.values(calls)))];
    const staleAdmin = actor.kind === "admin" && systemSize < before[systemTenant];
    if (staleAdmin || Math.min(...reads) < before[ledger]) fail("answered from stale state", step);
    if (!step.troubled && runs.some(({ outage }) => outage)) fail("a rule's op failed with no fault", step);
  }

  #excuse(step, own) {
    const keptChanging = Object.values(step.ruleRuns).some(({ times }) => times === ruleRunsMax);
    if (!outages.includes(step.answer.error)) fail("answered with no decision", step);
    if (!step.troubled && !keptChanging) fail("failed with no fault", step);
    this.count(own.length > 0 ? "outage committed" : "outage uncommitted");
  }

  #noticeUpTo(end) {
    for (; this.#noticed < end; this.#noticed++) {
      const event = this.events[this.#noticed];
      if (!this.model.notice(event))
        fail(event.type.startsWith("Lease") ? "the model forbids this" : "ended before its time", event);
      if (event.data.cause === "not_admitted")
        this.count(`unadmitted ${event.actor.kind === "node" ? "swept" : "met"}`);
    }
  }
}

/** A Set stands for any one of its members, and a function for whatever it accepts. */
function fits(actual, expected) {
  if (typeof expected === "function") return expected(actual);
  return expected instanceof Set ? expected.has(actual) : isDeepStrictEqual(actual, expected);
}
const fail = (problem, about) => assert.fail(`${problem}: ${inspect(about, { depth: 5, breakLength: 160 })}`);
