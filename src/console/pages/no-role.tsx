import type { VNode } from "preact";
import { signOut, type Visitor } from "../api.js";
import { href, tenant, txco } from "../route.js";

export function NoRole({ visitor: { person, kind } }: { visitor: Visitor }): VNode {
  return (
    <main class="sign-in">
      <form class="panel">
        <h1 class="brand">
          <img src="/console/icon.svg" alt="" /> You have no role here
        </h1>
        <p>
          You are signed in to the tenant {tenant} as <strong>{person ?? kind}</strong>. The console is for auditors and
          operators. Ask an operator to add you under <code>roles</code> in <code>TENANT.yaml</code>, then load this
          page again.
        </p>
        <p>
          You need no role to <a href={href("approvals")}>vote on approvals</a>, or to run programs:{" "}
          <code>{txco("whoami")}</code> lists what you may run.
        </p>
        <button type="button" onClick={signOut}>
          Sign out
        </button>
      </form>
    </main>
  );
}
