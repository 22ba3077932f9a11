import { parseXML } from '@aws-sdk/xml-builder';
import { extendedEncodeURIComponent } from '@smithy/core/protocols';
import type { Call, Service } from './light-client';

/** An XML list as parsed: empty text for no entries, and no array around a single one. */
export type XmlList<Name extends string, Item> = '' | undefined | Record<Name, Item | Item[]>;

export function itemsOf<Name extends string, Item>(list: XmlList<Name, Item>, name: Name): Item[] {
  return list ? ([] as Item[]).concat(list[name] ?? []) : [];
}

const readError: Service['readError'] = (body) => {
  // A proxy or load balancer answers in HTML; the status alone then decides on a retry.
  const { Response, ErrorResponse } = body.includes('<Error>') ? parseXML(body) : {} as Record<string, undefined>;
  const { Code, Message } = Response?.Errors?.Error ?? ErrorResponse?.Error ?? {};
  return { name: Code, message: Message };
};

/**
 * Parsing is what limits how many instances a call can read, and most of a reply is never used.
 * Text cannot hold a `<`, so only markup matches.
 */
function only(elements: readonly string[], xml: string): string {
  return xml.replace(new RegExp(`<(?!(?:${elements.join('|')})>)(\\w+)>.*?</\\1>`, 'gs'), '');
}

/**
 * Makes calls for a service that takes a form and answers in XML.
 * Parameters are flat, and every value in the reply is text.
 * With `elements`, the reply keeps only those, so name every one on the way down to a value.
 */
export function queryProtocol({ version, ...rest }: Omit<Service, 'readError'> & { readonly version: string }) {
  const service = { ...rest, readError };
  return <Output>(
    action: string,
    parameters: Readonly<Record<string, string | undefined>>,
    elements?: readonly string[],
  ): Call<Output> => ({
    service,
    headers: { 'content-type': 'application/x-www-form-urlencoded' },
    body: Object.entries({ ...parameters, Action: action, Version: version })
      .flatMap(([name, value]) => (value === undefined ? [] : `${name}=${extendedEncodeURIComponent(value)}`))
      .join('&'),
    read: (body) => {
      const xml = elements ? only([`${action}Response`, `${action}Result`, ...elements], body) : body;
      const response = parseXML(xml)[`${action}Response`];
      // Anything else that came with a 200 must not pass for an empty list.
      if (typeof response !== 'object') throw new Error(`The reply to ${action} is not an ${action}Response`);
      return response[`${action}Result`] ?? response;
    },
  });
}
