/**
 * A user's path as HTTP wants it.
 * What is already percent-encoded stays, and a deploy-time value cannot reach into the host part of a URL.
 */
export function requestTarget(path: string): string {
  return path.replace(/^\/?/, '/').replace(/%(?![\da-f]{2})|[^\w\-.~!$&'()*+,;=:@/?%]/giu, encodeURIComponent);
}
