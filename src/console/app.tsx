import type { FunctionComponent, VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { visitor as askVisitor, session, signOut, type Visitor } from "./api.js";
import { Agents } from "./pages/agents.js";
import { Approvals } from "./pages/approvals.js";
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
import { VisitorContext } from "./visitor.js";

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
  { name: "approvals", title: "Approvals", View: Approvals },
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

  // An approver needs no role.
  const isOpen = (each: PageName | undefined): boolean => visitor.may_read || each === "approvals";
  if (!isOpen(page?.name)) return <NoRole visitor={visitor} />;
  const View = page?.View ?? NoSuchPage;
  return (
    <VisitorContext.Provider value={visitor}>
      <header class="bar">
        <button type="button" class="skip" onClick={() => main.current?.focus()}>
          Skip to the page
        </button>
        <span class="brand">
          <img src="/console/icon.svg" alt="" /> txco <span class="tenant">{tenant}</span>
        </span>
        <nav aria-label="Pages">
          {pages
            .filter((tab) => tab.under === undefined && isOpen(tab.name))
            .map((tab) => (
              <a key={tab.name} href={href(tab.name)} aria-current={tab.name === (page?.under ?? name) && "page"}>
                {tab.title}
              </a>
            ))}
        </nav>
        <span class="visitor">
          <span title={visitor.id}>{visitor.person ?? `${visitor.kind}, read-only`}</span>
          <button type="button" onClick={signOut}>
            Sign out
          </button>
        </span>
      </header>
      <main ref={main} tabIndex={-1}>
        <View query={query} />
      </main>
      <footer>All times are UTC.</footer>
    </VisitorContext.Provider>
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
  return <Console visitor={visitor} />;
}
