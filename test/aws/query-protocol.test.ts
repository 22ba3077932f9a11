import * as fc from 'fast-check';
import { queryProtocol } from '../../lambda/aws/query-protocol';
import { toXml } from '../stand-in/wire';

const call = queryProtocol({
  signingName: 'ec2',
  version: '1',
  resolveEndpoint: () => ({ url: new URL('http://127.0.0.1') }),
});
const read = (xml, elements?) => call<any>('List', {}, elements).read(`<?xml version="1.0"?>\n<ListResponse xmlns="urn:x">${xml}</ListResponse>`, {});

test('leaving elements out changes none of those that are kept, whatever their text', async () => {
  const text = fc.oneof(fc.string(), fc.constantFrom('<bulk>', '</bulk>', '</value>', '<other>x</other>', 'a\nb'));
  const bulk = fc.record({ key: text, deep: fc.record({ value: text }) });
  const entries = fc.array(fc.record({ bulk, key: text, other: text, value: text }), { minLength: 2 });
  await fc.assert(fc.property(entries, (tagSet) => {
    const xml = toXml({ tagSet }, 'item');
    expect(read(xml, ['tagSet', 'item', 'key', 'value']).tagSet.item).toEqual(
      read(xml).tagSet.item.map(({ key, value }) => ({ key, value })),
    );
  }), { seed: 1 });
});

test('an indented reply with empty elements reads the same', () => {
  expect(read('\n  <dnsName/>\n  <bulk>\n    <key>no</key>\n  </bulk>\n  <key>yes</key>\n', ['key']).key).toBe('yes');
});

test('another document that comes with a 200 is an error, not an empty list', () => {
  expect(() => call('List', {}).read('<html><body>Sign in</body></html>', {})).toThrow(/not an? ListResponse/);
});
