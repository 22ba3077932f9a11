import { AwsError } from './wire';

/**
 * One page of `items`.
 * A token is an offset, so a list that changes between pages skips or repeats entries, as AWS's can.
 */
export function pageOf<Item>(items: Item[], token: string | undefined, size: number): { page: Item[]; next?: string } {
  if (token !== undefined && !/^page-\d+$/.test(token))
    throw new AwsError('InvalidNextToken', 'The token is not valid');
  const from = token ? Number(token.slice(5)) : 0;
  return { page: items.slice(from, from + size), next: from + size < items.length ? `page-${from + size}` : undefined };
}
