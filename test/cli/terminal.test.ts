import * as fs from 'node:fs';
import * as os from 'node:os';
import * as path from 'node:path';
import * as fc from 'fast-check';
import { table } from '../../cli/table';
import { duration, safe } from '../../cli/terminal';
import { readTextFile } from '../../cli/text-file';

describe('text for a terminal', () => {
  test('escapes, line breaks and direction marks are spelt out, and other text is left alone', () => {
    expect(safe('a\x1b[2J\r\n\x9b\u202eb é 東京')).toBe('a\\u001b[2J\\u000d\\u000a\\u009b\\u202eb é 東京');
  });

  test('no text gives a control character, and making it safe twice changes nothing', async () => {
    await fc.assert(fc.property(fc.string({ unit: 'binary' }), fc.string({ unit: 'binary-ascii' }), (wide, ascii) => {
      const shown = safe(wide + ascii);
      expect(shown).not.toMatch(/\p{Cc}/u);
      expect(safe(shown)).toBe(shown);
    }), { seed: 5 });
  });

  test('columns line up by the width that a cell has on screen', () => {
    expect(table(['NAME', { title: 'N', align: 'right' }, 'NOTE'], [['東京都', '100', 'x'], ['a\tb', '2', '']])).toEqual([
      'NAME        N  NOTE',
      '東京都    100  x',
      'a\\u0009b    2',
    ]);
  });

  test.each([
    [-5, '0 s'],
    [59_999, '59 s'],
    [60_000, '1 min'],
    [3_600_000, '1 h'],
    [11_100_000, '3 h 5 min'],
    [187_200_000, '2 d 4 h'],
  ])('%d ms reads as %s', (milliseconds, text) => expect(duration(milliseconds)).toBe(text));
});

describe('a user\'s text file', () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'text-file-'));
  afterAll(() => fs.rmSync(folder, { recursive: true }));
  const read = (bytes: Buffer) => {
    fs.writeFileSync(path.join(folder, 'file'), bytes);
    return readTextFile(path.join(folder, 'file'), 1);
  };
  const TEXT = 'one\r\ncafé 🙂\r\n';

  test.each([
    ['UTF-8', Buffer.from(TEXT)],
    ['UTF-8 with a mark', Buffer.from(`\ufeff${TEXT}`)],
    ['UTF-16 little-endian', Buffer.from(`\ufeff${TEXT}`, 'utf16le')],
    ['UTF-16 big-endian', Buffer.from(`\ufeff${TEXT}`, 'utf16le').swap16()],
  ])('reads the same in %s', async (_, bytes) => expect(await read(bytes)).toBe(TEXT));

  test('in a legacy code page is refused with its line', () =>
    expect(read(Buffer.from(TEXT, 'latin1'))).rejects.toThrow(/line 2: the text is not UTF-8/));

  test('is read up to its limit, and refused one byte over', async () => {
    expect(await read(Buffer.alloc(1e6, 'a'))).toHaveLength(1e6);
    await expect(read(Buffer.alloc(1e6 + 1, 'a'))).rejects.toThrow(/over the limit of 1 MB/);
  });

  test('that is absent, or a folder, is named with the cause', async () => {
    await expect(readTextFile(path.join(folder, 'absent'), 1)).rejects.toThrow(/absent: no such file/);
    await expect(readTextFile(folder, 1)).rejects.toThrow(/on a directory/);
  });
});
