/** The SDK sets no timeouts, and a call that hung would take the whole invocation with it. */
export const CLIENT_CONFIG = { requestHandler: { connectionTimeout: 2000, socketTimeout: 10_000 } };
