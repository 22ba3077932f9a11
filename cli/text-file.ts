import { createReadStream } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { CliError } from './errors';

const ENCODING_BY_MARK: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/**
 * The text of a user's file: UTF-8, or UTF-16 with a byte order mark, as Windows PowerShell writes it. `-` is standard input.
 * Line ends are left as they are. Reading stops at the limit, so an endless pipe is refused too.
 */
export async function readTextFile(file: string, maxMegabytes: number): Promise<string> {
  const name = describeFile(file);
  const chunks: Buffer[] = [];
  let room = maxMegabytes * 1e6;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 })) {
      chunks.push(chunk);
      if ((room -= chunk.length) < 0) break;
    }
  } catch (error) {
    const { errno = 0, message } = error as NodeJS.ErrnoException;
    throw new CliError(`Cannot read ${name}: ${getSystemErrorMap().get(errno)?.[1] ?? message}`, 'Give the path of a file that you can read');
  }
  if (room < 0) throw new CliError(`${name} is over the limit of ${maxMegabytes} MB`, 'Check that it is the right file, or make it smaller');

  const bytes = Buffer.concat(chunks);
  const text = new TextDecoder(ENCODING_BY_MARK[bytes.toString('hex', 0, 2)] ?? 'utf-8').decode(bytes);
  // NUL is what a workbook, or UTF-16 without its mark, looks like as UTF-8.
  const garbled = text.search(/[\0\ufffd]/);
  if (garbled < 0) return text;
  throw new CliError(`${name}, line ${text.slice(0, garbled).split(/\r\n?|\n/).length}: the text is not UTF-8`, 'Save it as plain text in UTF-8');
}

/** For messages. */
export function describeFile(file: string): string {
  return file === '-' ? 'standard input' : file;
}
