import type { RefObject } from "preact";
import { useEffect, useRef } from "preact/hooks";

/** Brings what was opened onto the screen, once for each `opened`. Pass undefined until it is drawn. */
export function useInView<Frame extends Element>(opened: unknown, part?: string): RefObject<Frame | null> {
  const frame = useRef<Frame>(null);
  useEffect(() => {
    if (opened === undefined) return;
    const element = part === undefined ? frame.current : frame.current?.querySelector(part);
    element?.scrollIntoView({ block: "nearest" });
  }, [opened]);
  return frame;
}
