import type { FunctionComponent, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { visitor as askVisitor, session, signOut, type Visitor } from "./api.js";
import { Agents } from "./pages/agents.js";
import { Delegation } from "./pages/delegation.js";
import { Holdings } from "./pages/holdings.js";
import { Incident } from "./pages/incident.js";
import { NoRole } from "./pages/no-role.js";
import { Overview } from "./pages/overview.js";
import { People } from "./pages/people.js";
import { Secret } from "./pages/secret.js";
import { SignIn } from "./pages/sign-in.js";
import { Trace } from "./pages/trace.js";
import { Empty, Heading } from "./parts/panel.js";
import { href, type PageName, type Query, tenant, useRoute } from "./route.js";

interface Page {
  readonly name: PageName;
  readonly title: string;
  readonly View: FunctionComponent<{ query: Query }>;
  /** For a page with no tab of its own. */
  readonly under?: PageName;
}

const pages: readonly Page[] = [
  { name: "", title: "Overview", View: Overview },
  { name: "trace", title: "Trace", View: Trace },
  { name: "holdings", title: "Who held what", View: Holdings },
  { name: "secret", title: "Secret", View: Secret, under: "holdings" },
  { name: "people", title: "People", View: People },
  { name: "delegation", title: "Delegation", View: Delegation },
  { name: "incident", title: "Incident", View: Incident },
  { name: "agents", title: "Agents", View: Agents },
];

function NoSuchPage(): VNode {
  return (
    <>
      <Heading title="No such page" />
      <Empty>
        The console has no page at this address. <a href={href("")}>Go to the overview.</a>
      </Empty>
    </>
  );
}

function Console({ visitor }: { visitor: Visitor }): VNode {
  const { page: name, query } = useRoute();
  const page = pages.find((each) => each.name === name);
  const main = useRef<HTMLElement>(null);
  const shown = useRef(name);
  useEffect(() => {
    document.title = `${page?.title ?? "No such page"} · ${tenant} · txco`;
    if (shown.current === name) return;
    shown.current = name;
    // As after a real page load, the keyboard goes on from the top of the new page.
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [name]);

  const View = page?.View ?? NoSuchPage;
  return (
    <>
      <header class="bar">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        <span class="brand">
          <img src="/console/icon.svg" alt="" /> txco <span class="tenant">{tenant}</span>
        </span>
        <nav aria-label="Pages">
          {pages
            .filter(({ under }) => under === undefined)
            .map((tab) => (
              <a key={tab.name} href={href(tab.name)} aria-current={tab.name === (page?.under ?? name) && "page"}>
                {tab.title}
              </a>
            ))}
        </nav>
        <span class="visitor">
          <span title={visitor.id}>{visitor.person ?? visitor.kind}, read-only</span>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <View query={query} />
      </main>
      <footer>All times are UTC.</footer>
    </>
  );
}

export function App({ visitor: first, problem }: { visitor: Visitor | undefined; problem: string | undefined }): VNode {
  const [visitor, setVisitor] = useState(first);
  const [ended, setEnded] = useState(false);
  // An apply can take a role away from someone who has a page open.
  useEffect(
    () =>
      session.addEventListener("forbidden", () =>
        askVisitor().then(
          (now) => now && setVisitor(now),
          () => {},
        ),
      ),
    [],
  );
  useEffect(() => session.addEventListener("ended", () => setEnded(true), { once: true }), []);
  if (visitor === undefined) return <SignIn problem={problem} />;
  if (ended) return <SignIn problem="your session has ended; sign in again" />;
  return visitor.may_read ? <Console visitor={visitor} /> : <NoRole visitor={visitor} />;
}
