export const pasteBytesMax = 2 * 1024 * 1024;

/** A shorter value would turn up inside unrelated words, so it must stand apart. */
export const embeddedBytesMin = 8;

/** A Kubernetes secret may hold a Docker config that holds a password: three encodings deep. */
export const encodingsDeepMax = 3;
