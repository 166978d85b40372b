import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { ReactorLoop } from "../../src/runtime/reactors.js";

test("of 1,000 idle tenants each is asked for due work once in 10 s, and one that commits is asked at once", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const tenants = Array.from({ length: 1000 }, (_, name) => ({ name, ledger: { size: 1 }, clock: Date.now }));
  const asked = [];
  const askedIn = (ms) => {
    asked.length = 0;
    vi.advanceTimersByTime(ms);
    return asked.toSorted((a, b) => a - b);
  };
  const backlog = ({ name }) => {
    asked.push(name);
    return 0;
  };
  const loop = new ReactorLoop({ tenants: () => tenants, shared: false, log: pino({ level: "silent" }), failed() {} });
  loop.start([{ name: "expiry", scope: "ledger", backlog, async work() {} }]);
  onTestFinished(() => loop.stop());

  expect(askedIn(250)).toHaveLength(1000);
  expect(askedIn(5000)).toEqual(tenants.map(({ name }) => name));
  expect(askedIn(4750)).toEqual([]);
  tenants[777].ledger.size += 1;
  expect(askedIn(250)).toContain(777);
});

test("a job that time makes due on an idle tenant starts in the next turn", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const dueAt = Date.now() + 25_100;
  const tenants = [{ name: "idle", ledger: { size: 1 }, clock: Date.now }];
  const work = vi.fn(async () => {});
  const loop = new ReactorLoop({ tenants: () => tenants, shared: false, log: pino({ level: "silent" }), failed() {} });
  loop.start([{ name: "expiry", scope: "ledger", backlog: (_tenant, now) => Number(now >= dueAt), work }]);
  onTestFinished(() => loop.stop());

  vi.advanceTimersByTime(25_000);
  expect(work).not.toHaveBeenCalled();
  vi.advanceTimersByTime(250);
  expect(work).toHaveBeenCalledOnce();
});
