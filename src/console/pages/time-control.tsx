import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { HoldingsAnswer } from "#built/audit/views.js";
import { utc } from "../format.js";
import { EventLink } from "../parts/marks.js";
import { Step } from "../parts/table.js";
import { go, here } from "../route.js";

const steps = 360;
/** Each question is recorded in the ledger, so one is asked only where the slider rests. */
const restMs = 120;

export function TimeControl({
  grid,
  at,
  busy,
}: {
  grid: HoldingsAnswer;
  at: string | undefined;
  busy: boolean;
}): VNode {
  const { history, position, previous_change: previous, next_change: next } = grid;
  const [from, to] = [Date.parse(history.from), Date.parse(history.to)];
  const timeAt = (step: number): number => Math.ceil((from + ((to - from) * step) / steps) / 1000) * 1000;
  /** Where the slider was put, until the answer for it has come. */
  const [moved, setMoved] = useState<{ step: number; asked: boolean }>();
  useEffect(() => {
    if (moved === undefined) return undefined;
    if (moved.asked) return busy ? undefined : setMoved(undefined);
    const timer = setTimeout(() => {
      const time = moved.step === steps ? undefined : `${utc(timeAt(moved.step)).replace(" ", "T")}Z`;
      go(here({ at: time }), "replaceState");
      setMoved({ ...moved, asked: true });
    }, restMs);
    return () => clearTimeout(timer);
  }, [moved, busy]);

  const shown = `${utc(moved ? timeAt(moved.step) : grid.at)} UTC`;
  const answered = Math.round((steps * (Date.parse(grid.at) - from)) / Math.max(1, to - from));
  return (
    <div class="time-control">
      <p>
        <b>{shown}</b>{" "}
        <span class="muted">
          {position < 0 ? "before the ledger began" : "after event "}
          {position >= 0 && <EventLink position={position} />}
        </span>
      </p>
      <div class="tools">
        <Step to={previous !== undefined && here({ at: `@${previous}` })}>Previous change</Step>
        <Step to={next !== undefined && here({ at: `@${next}` })}>Next change</Step>
        <Step to={at !== undefined && here({ at: undefined })}>Now</Step>
      </div>
      <input
        type="range"
        aria-label="Moment in history"
        aria-valuetext={shown}
        max={steps}
        value={moved?.step ?? answered}
        onInput={({ currentTarget }) => setMoved({ step: currentTarget.valueAsNumber, asked: false })}
      />
      <span class="muted">{utc(from).slice(0, 10)}</span>
      <span class="muted">now</span>
    </div>
  );
}
