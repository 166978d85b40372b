export type { Actor } from "../events/fields.js";
export type { EventData, EventType, LedgerEvent } from "../events/index.js";
export type { OpName, OpParams, OpResult } from "../server/api.js";
export { type CallOptions, type ClientOptions, type SourcedClientOptions, TxcoClient } from "./client.js";
export { type PeopleIssuer, peopleIssuers, type SignedIn, signIn } from "./sign-in.js";
export { ApiError } from "./transport.js";
