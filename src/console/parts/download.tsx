import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { Problem } from "./panel.js";

const savingMs = 60_000;

function save(file: File): void {
  const url = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href: url, download: file.name }).click();
  setTimeout(() => URL.revokeObjectURL(url), savingMs);
}

export function Download({ make, children }: { make: () => Promise<File>; children: ComponentChildren }): VNode {
  const [{ busy, problem }, setState] = useState<{ busy?: boolean; problem?: string }>({});
  const download = async (): Promise<void> => {
    if (busy) return;
    setState({ busy: true });
    try {
      save(await make());
      setState({});
    } catch (error) {
      setState({ problem: (error as Error).message });
    }
  };
  return (
    <>
      <button type="button" aria-disabled={busy} onClick={download}>
        {busy ? "Preparing…" : children}
      </button>
      {problem && <Problem message={problem} />}
    </>
  );
}
