import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { ReactorLoop } from "../../src/runtime/reactors.js";

test("of 1,000 idle tenants each is asked for due work once in 5 s, and one that commits is asked at once", () => {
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
  tenants[777].ledger.size += 1;
  expect(askedIn(250)).toContain(777);
});
