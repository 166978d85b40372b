import type { TargetedSubmitEvent, VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { keyItem, signIn } from "../api.js";
import { Problem } from "../parts/panel.js";
import { currentRoute, pathTo, tenant, txco } from "../route.js";
import { keepWantedPage, takeWantedPage } from "../shared-page.js";
import { beginSignOn, issuersOf } from "../single-sign-on.js";

function useIssuers(of: string | undefined): string[] {
  const [issuers, setIssuers] = useState<string[]>([]);
  useEffect(() => {
    const wanted = new AbortController();
    setIssuers([]);
    // Without them, the other ways to sign in still work.
    if (of !== undefined) issuersOf(of, wanted.signal).then(setIssuers, () => {});
    return () => wanted.abort();
  }, [of]);
  return issuers;
}

export function SignIn({ problem: earlier }: { problem: string | undefined }): VNode {
  const [problem, setProblem] = useState(earlier);
  useEffect(() => {
    keepWantedPage();
    // A sign-in link that is opened in another tab signs this one in too.
    addEventListener("storage", ({ key, newValue }) => key === keyItem(tenant) && newValue && location.reload());
  }, []);
  const [named, setNamed] = useState<string | undefined>(tenant);
  const issuers = useIssuers(named);
  const signOn = (issuer: string): Promise<void> =>
    beginSignOn(issuer, named ?? tenant).catch((error: Error) => setProblem(error.message));
  const submit = async (event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const to = encodeURIComponent(`${form.get("tenant")}`.trim());
    try {
      await signIn({ token: `${form.get("token")}` }, to);
      takeWantedPage();
      const { page, query } = currentRoute();
      location.replace(pathTo(page, query, to));
    } catch (error) {
      setProblem((error as Error).message);
    }
  };
  return (
    <main class="sign-in">
      <form class="panel" onSubmit={submit}>
        <h1 class="brand">
          <img src="/console/icon.svg" alt="" /> txco audit console
        </h1>
        {problem && <Problem message={problem} />}
        <label for="tenant">Tenant</label>
        {/* A tenant's name is part of a URL, so a token that is pasted here by mistake must not be sent. */}
        <input
          id="tenant"
          name="tenant"
          defaultValue={tenant}
          required
          pattern="\s*[a-z0-9][a-z0-9_\-]{0,62}\s*"
          onInput={({ currentTarget: { validity, value } }) => setNamed(validity.valid ? value.trim() : undefined)}
        />
        {issuers.map((issuer) => (
          <button key={issuer} type="button" class="primary" onClick={() => signOn(issuer)}>
            Sign in with {issuer}
          </button>
        ))}
        <p>
          {issuers.length > 0 ? "Or run" : "Run"} <code>{txco("console")}</code> and open the link that it prints in
          this browser, or sign in with an auditor's credential. Either brings you back to this page.
        </p>
        <label for="token">Credential</label>
        <input id="token" name="token" type="password" placeholder="txco_auditor_…" autocomplete="off" required />
        <button type="submit" class={issuers.length > 0 ? undefined : "primary"}>
          Sign in
        </button>
      </form>
    </main>
  );
}
