import type { ComponentChildren, VNode } from "preact";
import { visible } from "../format.js";
import type { Answer } from "../use-answer.js";

interface Titled {
  readonly title: string;
  readonly about?: ComponentChildren;
  /** Controls, shown beside the title. */
  readonly tools?: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function Heading({ title, about, tools }: Titled): VNode {
  return (
    <div class="heading">
      <div>
        <h1>{title}</h1>
        {about && <p>{about}</p>}
      </div>
      {tools && <div class="tools">{tools}</div>}
    </div>
  );
}

export function Panel({ title, about, tools, children }: Titled): VNode {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <div>
          <h2>{title}</h2>
          {about && <p>{about}</p>}
        </div>
        {tools && <div class="tools">{tools}</div>}
      </header>
      {children}
    </section>
  );
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Problem({ message, children }: { message: string; children?: ComponentChildren }): VNode {
  return (
    <div class="problem" role="alert">
      <p>{visible(message)}</p>
      {children}
    </div>
  );
}

/** An answer, or that it is on its way, or why there is none. An outdated one is dimmed until the next arrives. */
export function Loaded<Data>({
  answer: { data, error, busy, retry },
  children,
}: {
  answer: Answer<Data>;
  children: (data: Data) => ComponentChildren;
}): VNode {
  return (
    <div class="loaded" aria-busy={busy}>
      {error && data !== undefined && (
        <p class="warning" role="status">
          This may be out of date: {visible(error.message)}. It will catch up by itself.
        </p>
      )}
      {error && data === undefined ? (
        <Problem message={error.message}>
          <button type="button" onClick={retry}>
            Try again
          </button>
        </Problem>
      ) : data === undefined ? (
        <p class="empty" role="status">
          Loading…
        </p>
      ) : (
        children(data)
      )}
    </div>
  );
}

export function ClockWarning({ of }: { of: { clock_went_backwards: boolean } }): VNode | null {
  if (!of.clock_went_backwards) return null;
  return <p class="warning">A node's clock went backwards here, so times do not follow positions.</p>;
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }): VNode {
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== undefined && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
