import { createReadStream } from 'node:fs';
import { getSystemErrorMap } from 'node:util';
import { CliError } from './errors';

const ENCODING_BY_MARK: Record<string, string> = { fffe: 'utf-16le', feff: 'utf-16be' };

/** Why a file could not be read or written, in the system's words. */
export const causeOf = ({ errno = 0, message }: NodeJS.ErrnoException) =>
  getSystemErrorMap().get(errno)?.[1] ?? message;

/** For messages. */
export function describeFile(file: string): string {
  return file === '-' ? 'standard input' : file;
}

/** Reading stops at the limit, so an endless pipe is refused too. */
async function readBytes(file: string, maxMegabytes: number): Promise<Buffer> {
  const name = describeFile(file);
  const chunks: Buffer[] = [];
  let room = maxMegabytes * 1e6;
  try {
    for await (const chunk of file === '-' ? process.stdin : createReadStream(file, { highWaterMark: 1 << 20 })) {
      chunks.push(chunk);
      if ((room -= chunk.length) < 0) break;
    }
  } catch (error) {
    throw new CliError(`Cannot read ${name}: ${causeOf(error as Error)}`, 'Give the path of a file that you can read');
  }
  if (room >= 0) return Buffer.concat(chunks);
  throw new CliError(
    `${name} is over the limit of ${maxMegabytes} MB`,
    'Check that it is the right file, or make it smaller',
  );
}

function refuseAt(character: string, text: string, file: string): string {
  const at = text.indexOf(character);
  if (at < 0) return text;
  const line = text.slice(0, at).split(/\r\n?|\n/).length;
  throw new CliError(`${describeFile(file)}, line ${line}: the text is not UTF-8`, 'Save it as plain text in UTF-8');
}

/**
 * The text of a user's file: UTF-8, or UTF-16 with a byte order mark, as Windows PowerShell writes it. `-` is standard
 * input. Line ends are left as they are. A letter of another encoding becomes U+FFFD.
 */
export async function readText(file: string, maxMegabytes: number): Promise<string> {
  const bytes = await readBytes(file, maxMegabytes);
  const text = new TextDecoder(ENCODING_BY_MARK[bytes.toString('hex', 0, 2)] ?? 'utf-8').decode(bytes);
  // A workbook has NULs, and so has UTF-16 without its mark.
  return refuseAt('\0', text, file);
}

/** As `readText`, for a file in which every letter matters. */
export async function readTextFile(file: string, maxMegabytes: number): Promise<string> {
  return refuseAt('\ufffd', await readText(file, maxMegabytes), file);
}
