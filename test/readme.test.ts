import { test } from "vitest";
import { followQuickStart } from "./support/quick-start.js";

test("the README's quick start prints what it shows", () => followQuickStart());
