import { render } from "preact";
import { SignedOut, signIn, visitor } from "./api.js";
import { App } from "./app.js";
import { currentRoute, here } from "./route.js";
import { takeWantedPage } from "./shared-page.js";
import { finishSignOn } from "./single-sign-on.js";

function linkCode(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("code");
}

let problem: string | undefined;
if (currentRoute().page === "callback") await finishSignOn().catch((error: Error) => (problem = error.message));

const code = linkCode();
// This takes the code out of the address bar and the history, and names the tenant in a bare /console.
history.replaceState(null, "", here());
// A link that is pasted over an open console changes only the fragment, and so loads nothing by itself.
addEventListener("hashchange", () => linkCode() !== null && location.reload());

if (code !== null) {
  try {
    await signIn({ code });
    history.replaceState(null, "", takeWantedPage());
  } catch (error) {
    problem = (error as Error).message;
  }
}
const signedIn = await visitor().catch((error: Error) => {
  if (!(error instanceof SignedOut)) problem = error.message;
  return undefined;
});
render(<App visitor={signedIn} problem={problem} />, document.body);
