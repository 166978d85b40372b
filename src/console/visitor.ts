import { type Context, createContext } from "preact";
import type { Visitor } from "./api.js";

export const VisitorContext: Context<Visitor> = createContext<Visitor>({ kind: "auditor", may_read: false });
