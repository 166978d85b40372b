/** How long a store may stay silent before a call gives up. */
export const callMsMax = 3000;
/** A read stops at the event that takes it past this much text. */
export const readBytesMax = 4 * 1024 * 1024;
/** How many ids a listing fetches at a time. */
export const listPageIds = 1000;
/** How long a watch waits before it connects again. */
export const reconnectMs = 250;
