import type { TargetedSubmitEvent, VNode } from "preact";
import { useState } from "preact/hooks";
import { signIn } from "../api.js";
import { Problem } from "../parts/panel.js";
import { currentRoute, pathTo, tenant } from "../route.js";

export function SignIn({ problem: earlier }: { problem: string | undefined }): VNode {
  const [problem, setProblem] = useState(earlier);
  const submit = async (event: TargetedSubmitEvent<HTMLFormElement>): Promise<void> => {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    const to = encodeURIComponent(`${form.get("tenant")}`.trim());
    try {
      await signIn({ token: `${form.get("token")}` }, to);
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
        <p>
          Run <code>txco console</code> and open the link that it prints, or sign in with an auditor's credential.
        </p>
        {problem && <Problem message={problem} />}
        <label for="tenant">Tenant</label>
        {/* A tenant's name is part of a URL, so a token that is pasted here by mistake must not be sent. */}
        <input id="tenant" name="tenant" defaultValue={tenant} required pattern="\s*[a-z0-9][a-z0-9_\-]{0,62}\s*" />
        <label for="token">Credential</label>
        <input id="token" name="token" type="password" placeholder="txco_auditor_…" autocomplete="off" required />
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
