/** The ops that read history, by `family/verb`. They are served like the chassis's own, and no rule can call them. */
export const auditOps = {};
